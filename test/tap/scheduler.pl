# Schedules, workers, and what they survive.

use strict;
use warnings FATAL => 'all';

use Rig qw(has_extension start_node);
use Test::More;

my $has_cron = has_extension('pg_cron');
my $node = start_node(
    'scheduling',
    q{shared_preload_libraries = 'pg_tablesync} . ( $has_cron ? q{,pg_cron'} : q{'} ),
    'tablesync.max_workers = 2',
    'max_worker_processes = 12',
    $has_cron ? 'cron.use_background_workers = on' : ()
);
my $rig = Rig->new( warehouse => $node );
my $source = $rig->source;
$source->sql('CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)');

sub job { my ( $name, %options ) = @_; return $rig->job( $name, source => 'src.t', %options ) }

sub runs {
    my ( $job, $status ) = @_;
    return "(SELECT count(*) FROM sync_runs WHERE job LIKE '$job' AND status = '$status')";
}

sub drop_jobs {
    $rig->sql(
        'SELECT sync_drop_group(job_group) FROM sync_groups; SELECT sync_drop_job(job) FROM sync_jobs'
    );
    return;
}

job( 'often', schedule => '200 ms' );
job( 'single', schedule => ' Once ' );
job( 'paused', schedule => '200 ms', enabled => 'false' );
job( 'asked', schedule => '0' );
job( 'nightly', schedule => '30 2 * * *', time_zone => 'asia/tokyo' );
$source->sql('INSERT INTO t VALUES (2)');
ok( $rig->await( 'SELECT count(*) = 2 AND ' . runs( 'often', 'succeeded' ) . ' > 3 FROM often' ),
    'a scheduled job picks up a change' );
is(
    $rig->rows( 'sync_status', 'job, health, next_run IS NULL AND job <> \'often\'' ),
    'asked|never run|t nightly|never run|f often|ok|f paused|paused|t single|ok|t',
    'the others keep to their schedules'
);
is(
    $rig->sql(
        q{SELECT (next_run AT TIME ZONE 'Asia/Tokyo')::time FROM sync_status WHERE job = 'nightly'}
    ),
    '02:30:00',
    'cron counts in its time zone'
);

my $launcher = q{pg_stat_activity WHERE backend_type = 'pg_tablesync launcher'};
my $old_pid = $rig->sql("SELECT pid FROM $launcher");
$rig->sql("SELECT pg_terminate_backend($old_pid)");
$rig->await("SELECT pid <> $old_pid FROM $launcher");
$source->sql('INSERT INTO t VALUES (3)');
ok( $rig->await('SELECT count(*) = 3 FROM often'), 'a terminated launcher comes back' );

$rig->never_give_way;
my $lock = $source->lock_table('t');
$rig->await(
    q{SELECT now() - started_at > '1 s' FROM sync_runs WHERE job = 'often' AND status = 'running'});
is(
    $rig->sql(
        q{SELECT application_name, phase, bar FROM sync_progress JOIN pg_stat_activity USING (pid)}
    ),
    'pg_tablesync: often|connecting|[....................]',
    'a running job shows in sync_progress and pg_stat_activity'
);
$lock->('COMMIT');
my $count = $rig->sql( 'SELECT ' . runs( 'often', 'succeeded' ) );
$rig->await( 'SELECT ' . runs( 'often', 'succeeded' ) . " > $count + 2" );
is(
    $rig->sql(
        q{SELECT min(gap) >= '200 ms' FROM (SELECT started_at - lag(started_at) OVER (ORDER BY run_id) AS gap FROM sync_runs WHERE job = 'often') g}
    ),
    't',
    'missed ticks are not made up for'
);
drop_jobs();

$rig->sql(<<~'SQL');
    CREATE ROLE leaver; CREATE ROLE stays;
    CREATE TABLE local AS SELECT 1 AS id;
    GRANT USAGE ON SCHEMA tablesync TO PUBLIC; GRANT SELECT ON local TO PUBLIC; GRANT CREATE ON SCHEMA public TO PUBLIC;
    BEGIN;
    SET ROLE leaver; SELECT sync_create_job('orphan', 'local', 'orphan', schedule => '1 hour');
    SET ROLE stays; SELECT sync_create_job('no_login', 'local', 'no_login', schedule => '1 hour');
    RESET ROLE; DROP ROLE leaver;
    SELECT sync_create_job('queued' || n, 'local', 'queued' || n, schedule => '1 hour', after_sql => 'SELECT pg_sleep(0.05)')
    FROM generate_series(1, 20) n;
    COMMIT;
    SQL
$rig->await( 'SELECT ' . runs( 'queued%', 'succeeded' ) . ' = 20' );
is(
    $rig->sql(
        q{SELECT max(n) FROM (SELECT count(*) AS n FROM sync_runs a JOIN sync_runs b ON a.started_at BETWEEN b.started_at AND b.finished_at WHERE a.job LIKE 'queued%' GROUP BY a.run_id) c}
    ),
    2,
    'twenty jobs queue for two workers'
);
$rig->has(
    $rig->sql(
        q{SELECT health, last_error, next_run < now() + '1 minute' FROM sync_status WHERE job = 'orphan'}
    ),
    [ 'failing', 'no longer exists', '|t' ],
    'a job without an owner fails alone, and will be tried again'
);
is( $rig->sql(q{SELECT tableowner FROM pg_tables WHERE tablename = 'no_login'}),
    'stays', 'a job runs as an owner who cannot log in' );
$rig->sql(
    q{UPDATE tablesync.run SET finished_at = finished_at - interval '1 minute' WHERE job = 'orphan'; SELECT sync_alter_job('queued1', retries => 1)}
);
ok( $rig->await( 'SELECT ' . runs( 'orphan', 'failed' ) . ' = 2' ), 'a failed run is retried' );
is(
    $rig->sql(
        q{SELECT next_run - max(finished_at) FROM sync_status JOIN sync_runs USING (job) WHERE job = 'orphan' GROUP BY next_run}
    ),
    '00:00:20',
    'after a growing delay'
);
$rig->sql(q{SELECT sync_drop_job('orphan')});

my $database = $rig->database;
$node->safe_psql( 'postgres', "CREATE DATABASE copied TEMPLATE $database" );
$node->safe_psql( 'copied', q{SELECT sync_alter_job('queued1', schedule => '2 s')} );
ok( $node->poll_query_until( 'copied', 'SELECT ' . runs( 'queued1', 'succeeded' ) . ' > 1' ),
    'a database can be copied, and the copy has its schedules' );
is( $node->psql( 'postgres', 'DROP DATABASE copied' ), 0, 'and dropped' );
drop_jobs();

$source->sql('CREATE TABLE u (id int PRIMARY KEY)');
$rig->sql(<<~'SQL');
    CREATE TABLE asked (context jsonb);
    CREATE FUNCTION decide(context jsonb) RETURNS boolean LANGUAGE sql AS $$ INSERT INTO asked VALUES (context) RETURNING context ->> 'job' <> 'src.u' $$;
    BEGIN;
    SELECT sync_add_tables('src', 'dw', schedule => '1.00:00:00');
    SELECT sync_alter_group('src', decision => 'decide', atomic => false);
    COMMIT;
    SQL
$rig->await(q{SELECT count(*) = 2 FROM sync_runs WHERE job LIKE 'src.%' AND status <> 'running'});
is(
    $rig->rows(
        q{sync_runs JOIN sync_status USING (job)},
        'job, status, next_run - started_at, count(*) OVER (PARTITION BY run_id)'
    ),
    'src.t|succeeded|1 day|2 src.u|skipped|1 day|2',
    'jobs inherit the schedule and the decision of their group'
);
$rig->sql(q{SELECT sync_set_table('dw.t', schedule => '100 ms')});
ok(
    $rig->await(
            'SELECT '
          . runs( 'src.t', 'succeeded' )
          . ' > 2 AND '
          . runs( 'src.u', 'skipped' ) . ' = 1'
    ),
    q{a table's schedule comes first}
);
$rig->sql(q{ALTER SYSTEM SET tablesync.scheduler = off; SELECT pg_reload_conf()});
$rig->await(q{SELECT now() - max(started_at) > '1.5 s' FROM sync_runs});
pass('tablesync.scheduler turns schedules off');
$rig->sql(
    q{UPDATE tablesync.run SET started_at = started_at - interval '40 days'; UPDATE tablesync.position SET last_success = last_success - interval '40 days'; UPDATE tablesync.definition SET defined_at = defined_at - interval '40 days'}
);
is( $rig->sql(q{SELECT health FROM sync_status WHERE job = 'src.t'}),
    'late', 'which shows as late' );
$rig->sql(q{SELECT sync_alter_job('src.t', after_sql => $$INSERT INTO asked SELECT to_jsonb(health) FROM sync_status WHERE job = 'src.t'$$)});
is( $rig->sql(q{BEGIN; SELECT FROM sync_run('src.t'); SELECT * FROM asked WHERE context IN ('"ok"', '"late"'); ROLLBACK}),
    '"ok"', 'but not while a session runs it' );
$rig->sql(
    q{SELECT sync_set_table('dw.t', reset => 'schedule'); ALTER SYSTEM RESET tablesync.scheduler; SELECT pg_reload_conf()}
);
ok(
    $rig->await(
        q{SELECT count(*) = 0 FROM sync_runs WHERE started_at < now() - interval '30 days'}),
    'old runs expire'
);
drop_jobs();

$source->sql('CREATE TABLE halves (id int PRIMARY KEY); INSERT INTO halves VALUES (1), (2)');
$rig->sql(q{SELECT sync_set_table('halves', delete_mode => 'off')});
$rig->job( "half$_", source => 'src.halves', target => 'halves', filter => "id = $_" ) for 1, 2;
$rig->sql(q{SELECT sync_set_table('halves', delete_mode => 'off', schedule => '100 ms')});
$rig->await( 'SELECT ' . runs( 'half2', 'succeeded' ) . ' > 0' );
$rig->alter( 'half2', enabled => 'false' );
$rig->await(q{SELECT count(*) > 0 FROM sync_runs WHERE job = 'half1' AND (error LIKE '%paused job%' OR rows_deleted > 0)});
is( $rig->rows('halves'), '1 2', q{a scheduled run leaves the rows of a paused job that shares its table} );
drop_jobs();

$rig->sql(q{SELECT sync_set_table('halves', 'nonupdated', reset => 'schedule'), sync_create_group('pair', '1 day')});
my $gate = $rig->hold('SELECT pg_advisory_lock(1)');
my @half = ( source => 'src.halves', target => 'halves', job_group => 'pair' );
$rig->job( 'first', @half, filter => 'id = 1', after_sql => 'SELECT pg_advisory_xact_lock(1)' );
$rig->await( 'SELECT ' . runs( 'first', 'running' ) . ' = 1' );
$rig->job( 'second', @half, filter => 'id = 2' );
job( 'after_second', schedule => 'once' );
$rig->await( 'SELECT ' . runs( 'after_second', 'succeeded' ) . ' = 1' );
$gate->('SELECT');
$rig->await( 'SELECT ' . runs( 'second', 'succeeded' ) . ' = 1' );
is( $rig->rows('halves'), '1 2', 'a job that joins a running group waits, to run with all of it' );
drop_jobs();

$rig->sql(<<~'SQL');
    CREATE SEQUENCE checks;
    CREATE FUNCTION checked() RETURNS boolean LANGUAGE sql
        AS $$ SELECT current_user = 'stays' OR nextval('public.checks') > 0 $$;
    CREATE DOMAIN tenant AS int;
    CREATE TABLE tenants (id int, tenant tenant[]); ALTER TABLE tenants OWNER TO stays;
    CREATE TABLE one AS SELECT 1 AS id; GRANT SELECT ON one TO stays;
    SELECT sync_create_group('tenants', atomic => false);
    SELECT sync_create_job('tenant', 'one', 'tenants', job_group => 'tenants', constants => '{"tenant": "{1}"}');
    SELECT sync_alter_group('tenants', owner => 'stays');
    DROP TABLE tenants;
    ALTER DOMAIN tenant ADD CHECK (checked());
    CREATE TABLE tenants (id int, tenant tenant[]); ALTER TABLE tenants OWNER TO stays;
    SELECT sync_alter_group('tenants', schedule => '200 ms');
    SQL
$rig->await( 'SELECT ' . runs( 'tenant', 'succeeded' ) . ' > 0' );
is( $rig->rows( 'checks', 'is_called' ), 'f', q{a target's constraints run only as the job's owner} );
$gate = $rig->hold('BEGIN; LOCK tenants');
job( 'bystander', schedule => '200 ms' );
ok( $rig->await( 'SELECT ' . runs( 'bystander', 'succeeded' ) . ' > 3' ),
    q{a lock on one tenant's target stops no other schedule} );
$gate->('COMMIT');
drop_jobs();

job('joining');
$rig->run('joining');
$rig->fails( "BEGIN; $_; SELECT sync_wait(sync_start('joining'))",
    [ '40P01', 'Commit' ], "sync_wait sees that the run waits for its caller's $_" )
  for q{SELECT sync_reset('joining')}, 'TRUNCATE joining';
is( $rig->sql(<<~'SQL'), "\n\nsucceeded", 'a group can be started before it is committed' );
    BEGIN; SELECT sync_create_group('unborn'); SELECT sync_alter_job('joining', job_group => 'unborn');
    SELECT sync_start('unborn') AS run \gset
    ROLLBACK; SELECT status FROM sync_wait(:run);
    SQL
drop_jobs();

SKIP: {
    skip 'pg_cron is not installed for this PostgreSQL', 2 if !$has_cron;
    job( 'by_cron', after_sql => 'SELECT 1 / (4 - count(*)) FROM by_cron' );

    # A restart fires this schedule at once, where any other would take up to a minute.
    $node->safe_psql( 'postgres',
        qq{CREATE EXTENSION pg_cron; SELECT cron.schedule_in_database('sync', '\@reboot', \$\$SELECT sync_run('by_cron')\$\$, '$database')}
    );
    for ( [ succeeded => 'pg_cron runs a job' ], [ failed => 'and a failure is in both logs' ] ) {
        my ( $status, $name ) = @{$_};
        $node->restart;
        ok(
            $node->poll_query_until( 'postgres',
                qq{SELECT count(*) > 0 FROM cron.job_run_details WHERE status = '$status'} )
              && $rig->last_run( 'by_cron', 'status' ) eq $status,
            $name
        );
        $source->sql('INSERT INTO t VALUES (4) ON CONFLICT DO NOTHING');
    }
}

done_testing();
