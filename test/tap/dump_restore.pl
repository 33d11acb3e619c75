# Jobs, checkpoints and the log survive a dump, and nothing runs while it is restored.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(system_or_bail);
use Rig qw(start_node);
use Test::More;

my $node = start_node( 'restoring', q{shared_preload_libraries = 'pg_tablesync'} );
my $rig = Rig->new( warehouse => $node );
my $source = $rig->source;
$source->sql(
    q{CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, 'old' FROM generate_series(1, 20000) n}
);
$rig->job('t');
$rig->run('t');
$rig->job( 'fails', source => 'src.t', after_sql => 'SELECT 1 / 0' );
$rig->attempt(q{SELECT sync_run('fails')});
$rig->sql(<<~'SQL');
    SELECT sync_drop_job('fails');
    SELECT sync_create_job('new rows', 'src.t', 'appended', 'append', lookback => '0');
    SELECT sync_create_group('one', root => 'one.t');
    SELECT sync_create_job('one.t', 'src.t', 'one_t', filter => 'id = {INSTANCE}', job_group => 'one');
    SELECT sync_create_job('picky', 'src.t', 'picky', filter => 'id < 3', on_bad_row => 'set_aside',
        key => 'none', transform => '{"id": "1 / (id - 1)"}');
    SELECT sync_run('picky');
    SELECT sync_set_table('appended', timeout => '1 hour');
    SELECT sync_run('new rows'), sync_get('one', 5);
    SQL
$source->sql(q{INSERT INTO t VALUES (20001, 'newer')});

sub check_copy {
    my ( $copy, $database, $name ) = @_;
    my $state = join q{},
      map { "SELECT to_jsonb(v) - 'age' FROM $_ v ORDER BY 1;" }
      qw(sync_jobs sync_groups sync_tables sync_runs sync_status sync_rejects);
    is( $copy->safe_psql( $database, $state ),
        $rig->sql($state), "jobs, groups and the log survive $name" );
    is(
        $copy->safe_psql(
            $database,
            q{SELECT rows_read, rows_inserted FROM sync_run('new rows'); SELECT status FROM sync_get('one', 5)}
        ),
        "1|1\nskipped",
        "so do watermarks and instances ($name)"
    );
    like(
        $copy->safe_psql(
            $database,
            q{SELECT FROM sync_run('t'); SELECT strategy FROM sync_runs ORDER BY run_id DESC LIMIT 1}
        ),
        qr/read\sall\srows/x,
        "saved transaction ids are not trusted after $name"
    );
    return;
}

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
system_or_bail( 'pg_dump', '--format=custom', "--file=$dump", $node->connstr( $rig->database ) );
for my $jobs ( 1, 3 ) {
    $node->safe_psql( 'postgres', "CREATE DATABASE restored$jobs" );
    system_or_bail( 'pg_restore', '--exit-on-error', "--jobs=$jobs",
        '--dbname=' . $node->connstr("restored$jobs"), $dump );
    check_copy( $node, "restored$jobs", "a restore with $jobs job(s)" );
}

# A restore that has loaded the jobs, but not yet their targets.
$node->safe_psql( 'postgres', 'CREATE DATABASE halfway' );
$node->safe_psql( 'halfway', 'CREATE EXTENSION pg_tablesync; CREATE TABLE t AS SELECT 1 AS id' );
my $definition = $node->safe_psql( 'halfway', <<~'SQL' ) =~ s/^\s+//rx;
    BEGIN; SELECT FROM sync_create_job('copy', 't', 'copy', schedule => '100 ms');
    SELECT quote_literal(d) FROM tablesync.definition d; ROLLBACK
    SQL
my $restore = $rig->hold(
    "\\c halfway\nINSERT INTO tablesync.definition SELECT ($definition\::tablesync.definition).*");
like( ( $node->psql( 'halfway', q{SELECT pg_sleep(1.5); SELECT sync_run('copy')} ) )[2],
    qr/being\srestored/x, 'no job runs during a restore' );
is( $node->safe_psql( 'halfway', q{SELECT to_regclass('copy')} ), q{}, 'nor by the scheduler' );
$restore->('SELECT 1');
ok( $node->poll_query_until( 'halfway', 'SELECT count(*) = 1 FROM copy' ), 'until it has ended' );
$node->safe_psql( 'halfway', q{SELECT sync_drop_job('copy')} );

done_testing();
