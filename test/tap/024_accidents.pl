# Accidents in the warehouse give a clear error, or do no harm.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Rig qw(each_reader start_node);
use Test::More;

my $node = start_node(
    'unlucky',
    q{shared_preload_libraries = 'pg_tablesync'},
    'max_worker_processes = 5',
    'deadlock_timeout = 100ms'
);
my $rig = Rig->new( warehouse => $node );
my $source = $rig->source;
$source->sql(
    q{CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, 'old' FROM generate_series(1, 20000) n}
);
$rig->job('t');
$rig->run('t');
$source->sql(q{UPDATE t SET v = 'new'});

$rig->fails(
    q{SET work_mem = 64; SET temp_file_limit = 100; SELECT sync_run('t')},
    [ '53400', 'job "t"' ],
    'temp_file_limit fails the run'
);

# The user's transaction is told to wait longer, so that it is the run that finds the deadlock.
my $user = $rig->hold(q{SET deadlock_timeout = '1h'; BEGIN; UPDATE t SET v = v WHERE id = 1});
my $run = $rig->in_background(
    q{SET deadlock_timeout = '1s'; LOCK pg_description IN SHARE MODE; SELECT sync_run('t')});
$rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$user->('LOCK pg_description IN ROW EXCLUSIVE MODE; COMMIT');
$rig->has( $run->(), [ '40P01', 'job "t"' ], 'so does a deadlock' );
is(
    $rig->rows( 't', 'DISTINCT v' ) . $rig->rows( 'sync_runs', 'sqlstate' ),
    'old 40P01 53400',
    'both change nothing, and are logged'
);

my $blocker = $rig->hold(q{BEGIN; SELECT FROM t WHERE id = 1 FOR UPDATE});
my $started = $rig->sql(q{SELECT sync_start('t')});
$rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$rig->fails( 'SET lock_timeout = 50; ALTER TABLE t RENAME TO u',
    ['55P03'], 'a target cannot be renamed under a run' );
ok( !eval { $source->sql('SET lock_timeout = 50; DROP TABLE t'); 1 }, 'nor its source dropped' );
$rig->fails(
    q{SELECT sync_start('t') FROM generate_series(1, 5)},
    [ '53400', 'max_worker_processes' ],
    'without a free slot, sync_start says so'
);
$rig->job( 'fails', source => 'src.t', after_sql => 'SELECT 1 / 0' );
$rig->run_fails(
    'fails',
    [ '22012', 'could not be added to sync_runs' ],
    'and so does a failure that cannot be logged'
);

$node->backup('now');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup( $node, 'now', has_streaming => 1 );
$standby->start;
$node->wait_for_catchup($standby);
like( ( $standby->psql( $rig->database, q{SELECT sync_run('t')} ) )[2],
    qr/read-only/x, 'a standby refuses to run' );
$standby->promote;
$standby->poll_query_until( $rig->database,
    qq{SELECT status = 'interrupted' FROM tablesync.run WHERE run_id = $started} );
$standby->safe_psql( $rig->database,
    q{UPDATE tablesync.run SET finished_at = finished_at - interval '1 minute'; SELECT sync_alter_job('t', retries => 3)}
);
ok( $standby->poll_query_until( $rig->database, q{SELECT bool_and(v = 'new') FROM t} ),
    'O8: once promoted, it tries the interrupted run again' );
$standby->stop;
$blocker->('COMMIT');
$rig->await(q{SELECT count(*) = 0 FROM sync_runs WHERE status = 'running'});

$rig->sql(<<~'SQL');
    SELECT sync_drop_job('fails');
    SELECT sync_create_job('new rows', 'src.t', 'appended', 'append', lookback => '0');
    SELECT sync_create_group('one', root => 'one.t');
    SELECT sync_create_job('one.t', 'src.t', 'one_t', filter => 'id = {INSTANCE}', job_group => 'one');
    SELECT sync_set_table('appended', timeout => '1 hour');
    SELECT sync_run('new rows'), sync_get('one', 5);
    SQL
$source->sql(q{INSERT INTO t VALUES (20001, 'newer')});

sub check_copy {
    my ( $copy, $database, $name ) = @_;
    my $state = join q{},
      map { "SELECT v::text FROM $_ v ORDER BY 1;" }
      qw(sync_jobs sync_groups sync_tables sync_runs sync_status);
    is( $copy->safe_psql( $database, $state ),
        $rig->sql($state), "O8: jobs, groups and the log survive $name" );
    is(
        $copy->safe_psql(
            $database,
            q{SELECT rows_read, rows_inserted FROM sync_run('new rows'); SELECT status FROM sync_get('one', 5)}
        ),
        "1|1\nskipped",
        "O8: so do watermarks and instances ($name)"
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

# Memory and descriptors are compared after a warm-up, which fills the server's caches.
my $RUNS = $ENV{TABLESYNC_LEAK_RUNS} // 150;
each_reader(
    sub {
        my ($leaky) = @_;
        $leaky->source->sql(
            q{CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')});
        $leaky->job( 't', mode => 'history' );

        # The server itself keeps a kilobyte for each CREATE TABLE that is rolled back.
        $leaky->sql('CREATE TABLE bad (id int PRIMARY KEY, v text)');
        $leaky->job( 'bad', source => 'src.t', after_sql => 'SELECT 1 / 0' );
        my $round = qq{SELECT FROM sync_run('t', recheck => true);\n} x 9
          . q{DO $$ BEGIN PERFORM sync_run('bad'); EXCEPTION WHEN division_by_zero THEN END $$;};
        my $measure =
          q{SELECT substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s*(\d+)'), (SELECT count(*) FROM pg_ls_dir('/proc/self/fd') f WHERE (pg_stat_file('/proc/self/fd/' || f, true)).size = 0);};
        my ( $memory, $files, $later_memory, $later_files ) =
          $leaky->sql( $round x 5 . $measure . $round x ( $RUNS / 10 ) . $measure ) =~ /(\d+)/gx;
        $leaky->is( $later_files, $files, "$RUNS runs leave no file or connection open" );
      SKIP: {
            skip 'AddressSanitizer keeps freed memory', 1 if $ENV{ASAN_OPTIONS};
            cmp_ok( $later_memory - $memory, '<', 1024, $leaky->reader . ': and no memory' );
        }
    },
    warehouse => $node
);

done_testing();
