# The work of a run, a look-up or the scheduler grows with what it is about, and no faster.

use strict;
use warnings FATAL => 'all';

use List::Util qw(sum0);
use Logged qw(start_logged_node);
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Rig qw(start_node);
use Test::More;

my $ROWS = 4000;
my $warehouse =
  start_node( 'warehouse', 'autovacuum = off', q{shared_preload_libraries = 'pg_tablesync'} );
my $source_node = start_logged_node('source');
my $rig = Rig->new( warehouse => $warehouse, source_node => $source_node );
my $source = $rig->source;

# Returns the statement's result, and how many rows it read from tables or tried in joins.
sub work_of {
    my ($sql) = @_;
    my $out = $rig->sql( <<~"SQL" );
        LOAD 'auto_explain';
        SET auto_explain.log_min_duration = 0; SET auto_explain.log_analyze = on;
        SET auto_explain.log_nested_statements = on; SET auto_explain.log_level = notice;
        BEGIN; $sql;
        SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables;
        COMMIT
        SQL
    my ( $result, $read ) = $out =~ /\A(.*)\n(\d+)\z/sx;
    return ( $result,
        $read + sum0( $rig->messages =~ /Rows[ ]Removed[ ]by[ ]Join[ ]Filter:[ ](\d+)/gx ) );
}

sub is_linear {
    my ( $job, $counts, $name ) = @_;
    my ( $result, $work ) = work_of(
        "SELECT format('+%s ~%s -%s', sum(rows_inserted), sum(rows_updated), sum(rows_deleted)) FROM sync_run('$job')"
    );
    is( $result, $counts, "$name: the result" );
    return cmp_ok( $work, '<', 20 * $ROWS, "$name: the work" );
}

sub make_table {
    my ($name) = @_;
    return $source->sql(
        "CREATE TABLE $name (id int PRIMARY KEY, v int); INSERT INTO $name SELECT n, 0 FROM generate_series(1, $ROWS) n"
    );
}

my $period = 'fromtimestamp timestamptz, totimestamp timestamptz';
my %targets = (
    surrogate =>
      [ "(sk bigserial PRIMARY KEY, id int NOT NULL, v int, $period)", mode => 'history' ],
    no_index => ['(id int, v int)'],
    other_collation =>
      [q{(id text NOT NULL, v int); CREATE UNIQUE INDEX ON other_collation (id COLLATE "C")}],
);
for my $name ( sort keys %targets ) {
    my ( $columns, @options ) = @{ $targets{$name} };
    make_table($name);
    $rig->sql("CREATE TABLE $name $columns");
    $rig->job( $name, @options );
    $rig->sql("SELECT sync_run('$name'); ANALYZE $name");
    $source->sql("UPDATE $name SET v = 1 WHERE id % 50 = 0; DELETE FROM $name WHERE id % 50 = 1");
    is_linear( $name, '+0 ~80 -80', $name =~ tr/_/ /r );
}

# Its pages are still there, so the planner believes in one row however many it gets.
make_table('emptied');
$rig->sql( <<~"SQL" );
    CREATE TABLE emptied (id int PRIMARY KEY, v int);
    INSERT INTO emptied VALUES (0); DELETE FROM emptied; VACUUM (TRUNCATE off) emptied
    SQL
$rig->job('emptied');
$rig->run('emptied');
$source->sql('UPDATE emptied SET v = 1 WHERE id % 2 = 0');
is_linear( 'emptied', '+0 ~2000 -0', 'a target whose statistics say that it is empty' );

make_table($_) for qw(parent child);
$source->sql('UPDATE child SET v = (id + 4) / 5');
$rig->sql( <<~'SQL' );
    CREATE TABLE parent (id int PRIMARY KEY, v int);
    CREATE TABLE child (id int PRIMARY KEY, v int REFERENCES parent ON DELETE CASCADE);
    CREATE INDEX ON child (v); SELECT sync_create_group('family')
    SQL
$rig->job( $_, job_group => 'family' ) for qw(parent child);
$rig->sql(q{SELECT sync_run('family'); ANALYZE parent, child});
$source->sql('DELETE FROM child WHERE v % 10 < 3; DELETE FROM parent WHERE id % 10 < 3');
is_linear( 'family', '+0 ~0 -2400', 'parents whose deletes could cascade' );

make_table('versions');
$rig->job( 'versions', mode => 'history' );
$rig->run('versions');
my $then =
  $rig->sql('ALTER TABLE versions ADD gone text; ALTER TABLE versions DROP gone; SELECT now()');
$source->sql('UPDATE versions SET v = 1');
$rig->run('versions');
for my $look_up (
    [ "SELECT v FROM sync_as_of(NULL::versions, '$then') WHERE id = 7", '0', 'by key' ],
    [
        'SELECT (h).v FROM (SELECT h FROM sync_as_of(at => now(), history_table => NULL::versions) h WHERE id = 7) s',
        '1',
        'with named arguments'
    ],
    [
        "SELECT string_agg(v::text, ' ' ORDER BY t) FROM (VALUES (7, now()), (8, '$then')) k (id, t)"
          . q{, sync_as_of(NULL::versions, t + interval '0') h WHERE h.id = k.id},
        '0 1',
        'with a time for each row'
    ],
  )
{
    my ( $result, $work ) = work_of( $look_up->[0] );
    is( $result, $look_up->[1], "sync_as_of $look_up->[2]: the result" );
    cmp_ok( $work, '<', 20, "sync_as_of $look_up->[2]: the work" );
}
is( $rig->sql('SELECT count(*), sum(v) FROM sync_as_of(NULL::versions, clock_timestamp())'),
    "$ROWS|$ROWS", 'sync_as_of with a volatile time' );
is( $rig->sql( <<~'SQL' ), "$ROWS\nt", 'a time that is looked up is not looked up for each row' );
    CREATE SEQUENCE calls;
    CREATE FUNCTION closing() RETURNS timestamptz STABLE LANGUAGE sql AS $$SELECT now() WHERE nextval('calls') > 0$$;
    SELECT count(*) FROM sync_as_of(NULL::versions, (SELECT closing()));
    SELECT last_value < 10 FROM calls
    SQL
$rig->sql( <<~'SQL' );
    CREATE TABLE old (v text, fromtimestamp timestamptz, totimestamp timestamptz); INSERT INTO old VALUES ('1');
    CREATE VIEW whole AS SELECT to_jsonb(h) AS j FROM sync_as_of(NULL::old, now()) h;
    ALTER TABLE old ADD w int; UPDATE old SET w = 2
    SQL
is( $rig->sql(q{SELECT j ->> 'w' FROM whole}), 2, 'a view on sync_as_of gets a new column' );
$rig->fails( <<~'SQL', ['wrong type'], 'a prepared statement does not misread a retyped one' );
    DROP VIEW whole; PREPARE measuring AS SELECT length(v) FROM sync_as_of(NULL::old, now());
    EXECUTE measuring; ALTER TABLE old ALTER v TYPE int USING 1; EXECUTE measuring
    SQL
$rig->sql( <<~'SQL' );
    CREATE ROLE analyst; GRANT SELECT ON versions TO analyst;
    ALTER TABLE versions ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON versions USING (id < 3)
    SQL
is(
    $rig->sql(
        <<~'SQL' ), "$ROWS\n2", 'sync_as_of obeys row security, in a prepared statement too' );
    PREPARE counting AS SELECT count(*) FROM sync_as_of(NULL::versions, now());
    EXECUTE counting; SET ROLE analyst; EXECUTE counting
    SQL
$rig->fails(
    'REVOKE ALL ON versions FROM analyst; SET ROLE analyst; SELECT FROM sync_as_of(NULL::versions, now())',
    ['permission denied'],
    'and needs SELECT'
);

$rig->sql( <<~'SQL' );
    INSERT INTO tablesync.run
    SELECT copy.* FROM tablesync.run r, generate_series(1001, 41000) n,
      jsonb_populate_record(r, jsonb_build_object('run_id', n)) copy
    WHERE r.job = 'parent' AND r.rows_deleted = 0; ANALYZE tablesync.run
    SQL
my ( $latest, $work ) =
  work_of(
    'SELECT max(run_id) FROM (SELECT run_id, job, status, strategy FROM sync_runs ORDER BY run_id DESC LIMIT 5) latest'
  );
is( $latest, $rig->sql('SELECT max(run_id) FROM tablesync.run'), 'the latest runs of a long log' );
cmp_ok( $work, '<', 50, 'are found without reading it' );

# The scheduler would ask for each job's runs.
$rig->sql(
    q{SELECT FROM generate_series(1, 200) n, sync_create_job('idle' || n, query => 'SELECT 1 AS id', target => 'idle' || n)}
);
my $scans =
  q{SELECT idx_scan + seq_scan FROM pg_stat_user_tables WHERE relid = 'tablesync.run'::regclass};
my $before = $rig->sql($scans);
$rig->alter( 'no_index', schedule => '1 second' );
$rig->await(
    q{SELECT count(*) >= 3 FROM tablesync.run WHERE job = 'no_index' AND started_by = 'scheduler'});
$rig->alter( 'no_index', schedule => 'manual' );
cmp_ok( $rig->sql($scans) - $before, '<', 400, 'the scheduler does not look at manual jobs' );

SKIP: {
    skip 'AddressSanitizer reserves more than the cap', 2 if $ENV{ASAN_OPTIONS};
    my ($postmaster) = slurp_file( $source_node->data_dir . '/postmaster.pid' ) =~ /(\d+)/x;
    my $logged = Logged->new( warehouse => $warehouse, source_node => $source_node );
    for my $each ( $rig, $logged ) {
        $each->source->sql(
            'CREATE TABLE sliced (id int PRIMARY KEY) PARTITION BY HASH (id);' . join(
                q{},
                map {
                    "CREATE TABLE slice$_ PARTITION OF sliced FOR VALUES WITH (MODULUS 300, REMAINDER $_);"
                } 0 .. 299
              )
              . 'INSERT INTO sliced SELECT generate_series(1, 100000); ANALYZE sliced'
        );
        $each->job('sliced');
        $each->run('sliced');
        $each->source->sql('DELETE FROM sliced WHERE id % 10 = 0');
    }
    system_or_bail( 'prlimit', "--pid=$postmaster", '--data=' . 50 * 1024 * 1024 );
    is( $rig->run('sliced'), '+0 ~0 -10000',
        'deletes from many partitions take little memory at the source' );
    $logged->runs( 'sliced', '+0 ~0 -10000', 'log', 'with the log too' );
}

done_testing();
