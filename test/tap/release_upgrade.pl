# What the last release stored carries on after the library is installed and the extension updated.

use strict;
use warnings FATAL => 'all';

use Extension qw(objects_sql);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(run_command slurp_file system_or_bail);
use Rig qw(has_extension source_sql start_node);
use Source;
use Test::More;

my $RELEASE = $ENV{TABLESYNC_RELEASE_INSTALL}
  or plan skip_all =>
  'the last release cannot be built: that needs git history, and a PostgreSQL that can be copied';

my $node = start_node( PostgreSQL::Test::Cluster->new( 'released', install_path => $RELEASE ),
    q{shared_preload_libraries = 'pg_tablesync'} );
my $rig = Rig->new( warehouse => $node );
my $source = $rig->source;
my $VERSION_SQL = q{SELECT extversion FROM pg_extension WHERE extname = 'pg_tablesync'};
is( $rig->sql($VERSION_SQL), '0.1.0', 'the release is what runs at first' );

$source->sql(<<~'SQL');
    CREATE TABLE t (id int PRIMARY KEY, v text, updated_at timestamp);
    INSERT INTO t SELECT n, 'a', date '2024-01-01' + n FROM generate_series(1, 5) n;
    CREATE TABLE u (id int PRIMARY KEY, v text, updated_at timestamp);
    CREATE TABLE token (id uuid PRIMARY KEY); INSERT INTO token VALUES ('ffffffff-0000-0000-0000-000000000000');
    SQL
$rig->sql(<<~'SQL');
    SELECT sync_add_tables('src', 'dw', tables => 't');
    SELECT sync_create_job(m, 'src.t', '"' || m || '"', m) FROM unnest('{full,append,upsert,history}'::text[]) m;
    SELECT sync_create_job('marked', 'src.t', 'marked', on_delete => 'mark');
    SELECT sync_create_job('truncated', 'src.t', 'truncated', 'full', cleanup => 'truncate');
    SELECT sync_create_job('chosen', 'src.t', 'chosen', 'upsert', cursor => 'updated_at', lookback => '0');
    SELECT sync_create_job('found', target => 'found', mode => 'upsert', key => 'id', cursor => 'auto', lookback => '0',
      query => 'SELECT id, updated_at AS order_updated_at FROM src.t');
    SELECT sync_create_job('token', 'src.token', 'token', 'append');
    SELECT sync_create_job('sharing_' || t, 'src.' || t, 'shared', 'upsert') FROM unnest('{t,u}'::text[]) t;
    SELECT sync_create_job('often', 'src.u', 'often', schedule => '200 ms');
    SELECT sync_create_job('fails', 'src.t', 'fails', after_sql => 'SELECT 1 / 0');
    CREATE ROLE dba SUPERUSER; SET ROLE dba; SELECT sync_set_table('history', timeout => '1 hour'); RESET ROLE;
    SELECT sync_run(job) FROM sync_jobs WHERE job <> 'fails';
    SELECT sync_create_group('one', root => 'one.t');
    SELECT sync_create_job('one.t', 'src.t', 'one_t', filter => 'id = {INSTANCE}', job_group => 'one');
    SELECT sync_get('one', 2);
    CREATE ROLE operator; REVOKE EXECUTE ON FUNCTION sync_run FROM PUBLIC; GRANT EXECUTE ON FUNCTION sync_run TO operator;
    SQL

# The release reads MySQL only with mysql_fdw.
my $mysql = has_extension('mysql_fdw') && Source->mysql('released');
if ($mysql) {
    $mysql->sql(q{CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')});
    $rig->sql( <<~"SQL" );
        CREATE EXTENSION mysql_fdw; CREATE ROLE engineer;
        GRANT USAGE ON FOREIGN DATA WRAPPER mysql_fdw TO engineer;
        ${\ source_sql( 'my', $mysql->uri ) };
        SELECT sync_create_job('my_new', 'my.t', 'my_new', 'append', cursor => 'id', lookback => '0');
        SELECT sync_run('my_new');
        ALTER FOREIGN TABLE my.t OPTIONS (fetch_size '5');
        CREATE VIEW on_mysql AS TABLE my.t;
        SQL
}
$rig->attempt(q{SELECT sync_run('fails')});
$source->sql('DELETE FROM t WHERE id = 5');
$rig->run($_) for qw(marked history);
my @VIEWS = qw(jobs groups tables runs status progress);
$rig->sql("CREATE VIEW my_$_ AS TABLE sync_$_") for @VIEWS;
my $STORED = join q{},
  map { "SELECT v::text FROM $_ v ORDER BY 1;" } qw(my_groups my_tables history marked one_t),
  q{(SELECT * FROM my_runs WHERE job <> 'often')},
  q{(SELECT job, source, target, mode, key, filter, schedule, job_group, owner FROM my_jobs)},
  q{(SELECT job, health, last_success FROM my_status WHERE job <> 'often')};

# What the update changes, or makes again.
my $SETTLED = q{SELECT job, cursor, watermark, cleanup FROM sync_jobs ORDER BY 1;}
  . q{SELECT has_function_privilege(r, 'sync_run'::regproc, 'EXECUTE') FROM unnest('{operator,reader}'::name[]) r};

sub dumped {
    my ($name) = @_;
    my $file = $node->basedir . "/$name.dump";
    system_or_bail( qw(pg_dump --format custom --file), $file, $node->connstr( $rig->database ) );
    return $file;
}

# Restores $file into a new database, between two statements. Returns what is stored there.
sub restored {
    my ( $file, $first, $then ) = @_;
    $node->safe_psql( 'postgres', 'CREATE DATABASE restored' );
    $node->safe_psql( 'restored', $first );
    system_or_bail( 'pg_restore', '--dbname', $node->connstr('restored'), $file );
    my $stored = $node->safe_psql( 'restored', "$then; $STORED $SETTLED" );
    $node->safe_psql( 'postgres', 'DROP DATABASE restored (FORCE)' );
    return $stored;
}

# As a package does it: each file is replaced, while the server runs.
for my $place ( [ '--pkglibdir', q{} ], [ '--sharedir', '/extension' ] ) {
    my ( $from, $to ) =
      map { ( run_command( [ $_, $place->[0] ] ) )[0] . $place->[1] } 'pg_config',
      "$RELEASE/bin/pg_config";
    system_or_bail( 'install', glob("$from/pg_tablesync*"), $to );
}
is( $rig->run('append'), '+0 ~0 -0', 'the loaded library goes on after the new one is installed' );
my $before = $rig->sql($STORED);
my $old_dump = dumped('released');
$rig->fails(
    'ALTER EXTENSION pg_tablesync UPDATE',
    [ '55000', 'Restart the server' ],
    'and an update asks for a restart'
);

$node->restart;
my $log_start = -s $node->logfile;
$rig->fails(
    "SELECT $_",
    [ '55000', 'ALTER EXTENSION pg_tablesync UPDATE' ],
    "then $_ says what to do"
  )
  for q{sync_run('append')}, q{sync_start('append')}, q{sync_get('one', 2)},
  q{sync_drop_job('full')},
  '* FROM my_status';
is( $rig->rows( 'sync_as_of(NULL::history, now())', 'id' ), '1 2 3 4',
    'history can still be read' );
$source->sql('INSERT INTO u VALUES (100)');
$rig->sql('SELECT pg_sleep(2)');
unlike(
    slurp_file( $node->logfile, $log_start ),
    qr/WARNING|FATAL|exited\swith/x,
    'and the workers wait without noise'
);

$rig->sql('ALTER EXTENSION pg_tablesync UPDATE');
$rig->has(
    $rig->messages,
    [ 'see every change: sharing_t, sharing_u, token, upsert', 'had been given: append' ],
    'the update lists the jobs that lose and keep a default cursor'
);
is( $rig->sql($STORED), $before,
    q{jobs, targets and the log are whole, under the user's own views} );
is(
    $rig->rows(
        q{sync_jobs WHERE (cursor <> 'none' OR mode = 'full') AND job <> 'my_new'},
        'job, cursor, watermark, cleanup'
    ),
    'append|id|5| chosen|updated_at|2024-01-06 00:00:00| found|order_updated_at|2024-01-06 00:00:00| full|none||delete truncated|none||truncate',
    'what was given stays, and defaults follow'
);
ok( $rig->await('SELECT count(*) = 1 FROM often'), 'schedules go on' );
is(
    $rig->sql(
        q{SELECT has_function_privilege('operator', 'sync_run'::regproc, 'EXECUTE'), has_function_privilege('reader', 'sync_run'::regproc, 'EXECUTE')}
    ),
    't|f',
    'a function with new arguments keeps its privileges'
);
$rig->fails(
    q{BEGIN; ALTER ROLE dba NOSUPERUSER; SELECT sync_run('history', dry_run => true)},
    [ '"dba"', 'sync_set_table' ],
    q{a table's stored settings do not lapse in silence}
);
my $updated = $rig->sql("$STORED $SETTLED");
is( restored( dumped('updated'), q{}, q{} ),
    $updated, 'a dump after the update restores all of that' );
is(
    restored(
        $old_dump,
        q{CREATE EXTENSION pg_tablesync VERSION '0.1.0'},
        'ALTER EXTENSION pg_tablesync UPDATE'
    ),
    $updated,
    'so does a dump of the release, by way of its version'
);

$source->sql(<<~'SQL');
    UPDATE t SET v = 'b' WHERE id = 2; INSERT INTO t VALUES (6, 'c', '2024-02-01');
    INSERT INTO token VALUES ('00000000-0000-0000-0000-000000000000');
    SQL
my %COUNTS = (
    src => '+1 ~1 -1',
    full => '+5 ~0 -5',
    append => '+1 ~0 -0',
    upsert => '+1 ~1 -0',
    history => '+1 ~1 -0',
    chosen => '+1 ~0 -0',
    token => '+1 ~0 -0',
    sharing_t => '+1 ~1 -0',
    one => '+0 ~1 -0',
);
is( $rig->run($_), $COUNTS{$_}, "$_ carries on" ) for sort keys %COUNTS;
$rig->alter( 'sharing_u', truncate_text => 'true' );
is( $rig->run('sharing_u'), '+1 ~0 -0', 'a stored pair on one table can still be altered' );
$rig->alter( 'found', max_delete_percent => 50 );
is( $rig->rows( q{sync_jobs WHERE job = 'found'}, 'cursor' ),
    'order_updated_at', 'a cursor that auto found stays' );
$source->sql(
    'ALTER TABLE t RENAME v TO value; ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, updated_at)'
);
$rig->alter( 'truncated', rename => '{"updated_at": "at"}' );
$rig->run('src');
is(
    $rig->sql(
        q{SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = 'dw.t'::regclass}) =~
      s/.*[(]/(/rx . $rig->columns('dw.t'),
    '(id, updated_at)id integer, value text, updated_at timestamp without time zone',
    'a table that the release made follows a rename and a new key'
);
$rig->run('truncated');
like(
    $rig->columns('truncated'),
    qr/^id\sinteger,\sv\stext,\sat\s/x,
    'and one whose job has not run since is renamed in place too'
);
$rig->alter( 'marked', reset => 'on_delete' );
$rig->run_fails( 'marked', ['was keeping'], 'rows that the release was keeping are guarded' );

SKIP: {
    skip 'mysql_fdw is not installed for this PostgreSQL', 4 if !$mysql;
    my $run_sql = q{SELECT rows_read FROM sync_run('my_new')};
    $mysql->sql(q{INSERT INTO t VALUES (3, 'c')});
    is( $rig->sql($run_sql), 1, 'a source of mysql_fdw carries on' );
    $rig->sql( source_sql( 'my', $mysql->uri ) . '; DROP EXTENSION mysql_fdw' );
    $mysql->sql(q{INSERT INTO t VALUES (4, 'd')});
    is( $rig->sql($run_sql), 1, 'replacing it moves it to our wrapper, with its watermarks' );
    is( $rig->rows('on_mysql'), '1|a 2|b 3|c 4|d', 'and the views on its tables' );
    is( $rig->sql(q{SELECT has_foreign_data_wrapper_privilege('engineer', 'tablesync_fdw', 'USAGE')}),
        't', 'who could use the one wrapper can use the other' );
}

$rig->sql(
    'GRANT EXECUTE ON FUNCTION sync_run TO PUBLIC; REVOKE ALL ON FUNCTION sync_run FROM operator');
$node->safe_psql( 'postgres',
    'CREATE EXTENSION pg_tablesync; REVOKE ALL ON FUNCTION sync_run FROM PUBLIC; GRANT EXECUTE ON FUNCTION sync_run TO PUBLIC'
);
is(
    $rig->sql( objects_sql() ),
    $node->safe_psql( 'postgres', objects_sql() ),
    'the objects are those of a fresh install'
);

done_testing();
