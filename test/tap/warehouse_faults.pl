# Full temporary space, deadlocks, a lack of workers and a failover give a clear error, or do no harm.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Rig qw(start_node);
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
    q{SET work_mem = 64; SET temp_file_limit = 100; SELECT sync_run('t', recheck => true)},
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
    $rig->rows( 't', 'DISTINCT v' ) . q{ } . $rig->rows( 'sync_runs', q{coalesce(sqlstate, 'none')} ),
    'old 40P01 53400 none',
    'both change nothing, and are logged'
);

$rig->never_give_way;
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
    'once promoted, it tries the interrupted run again' );
$standby->stop;
$blocker->('COMMIT');
$rig->await(q{SELECT count(*) = 0 FROM sync_runs WHERE status = 'running'});

done_testing();
