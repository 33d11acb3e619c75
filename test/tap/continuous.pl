# schedule => 'continuous': a worker that stays, and commits as changes come.

use strict;
use warnings FATAL => 'all';

use Logged qw(each_log start_logged_node);
use Rig qw(eventually literal start_node);
use Test::More;

my $node = start_node(
    'steady',
    q{shared_preload_libraries = 'pg_tablesync'},
    'max_worker_processes = 12',
    'tablesync.max_workers = 1'
);
my $origin = start_logged_node('origin');
my $edits = 0;

sub arrives {
    my ( $rig, $name ) = @_;
    my $value = 'edit ' . ++$edits;
    $rig->source->sql("UPDATE a SET v = '$value' WHERE id = 1");
    return $rig->is( $rig->await("SELECT v = '$value' FROM dw.a WHERE id = 1"), 1, $name );
}

sub worker {
    my ($rig) = @_;
    return $rig->sql( q{SELECT pid FROM pg_stat_activity WHERE datname = current_database()}
          . q{ AND query = 'waiting for changes'} );
}

sub await_worker {
    my ($rig) = @_;
    my $pid;
    eventually( sub { $pid = worker($rig) }, 'a worker' );
    return $pid;
}

sub refusals {
    my ($rig) = @_;
    $rig->source->sql('CREATE TABLE t (id int PRIMARY KEY, m int)');
    my %refused = (
        'it reloads its target' => [ mode => 'full' ],
        'it has a cursor' => [ cursor => 'm' ],
        'it has no key' => [ key => 'none' ],
        'the source does not enforce the key' => [ key => 'm' ],
        'it does not read a source' => [ transport => 'fdw' ],
    );
    $rig->fails( $rig->job_sql( 't', schedule => 'Continuous ', @{ $refused{$_} } ),
        [ '55000', $_, 'HINT' ], "a job is refused if $_" )
      for sort keys %refused;
    $rig->sql('CREATE UNLOGGED TABLE frail (id int PRIMARY KEY, m int)');
    $rig->fails( $rig->job_sql( 't', schedule => 'continuous', target => 'frail' ),
        ['the target is not an ordinary table'], 'or if its target cannot be watched' );
    $rig->sql( 'CREATE TABLE joint (id int PRIMARY KEY, m int);'
          . q{SELECT sync_set_table('joint', delete_mode => 'off'), sync_create_group('halves')} );
    $rig->job( "half$_", source => 'src.t', target => 'joint', job_group => 'halves', filter => "id % 2 = $_" )
      for 0, 1;
    $rig->fails( q{SELECT sync_alter_group('halves', schedule => 'continuous')},
        [ '55000', 'it would share its rows with job "half1"' ], 'or if it runs with a job that shares its rows' );
    $rig->sql(q{SELECT sync_drop_job('half0'), sync_drop_job('half1')});
    $rig->sql( Rig::source_sql( 'polled', $rig->source->uri ) );
    return $rig->fails(
        q{SELECT sync_create_job('p', 'polled.t', 'p', schedule => 'continuous')},
        [q{capture => 'log'}],
        'or if its source has no capture'
    );
}

sub start {
    my ($rig) = @_;
    $rig->source->sql( "CREATE TABLE $_ (id int PRIMARY KEY, v varchar(20), n int);"
          . "INSERT INTO $_ VALUES (1, 'v', 0), (2, 'v', 0)" )
      for qw(a b);
    $rig->sql( q{SELECT sync_refresh_source('src');}
          . q{SELECT sync_add_tables('src', 'dw', tables => 'a, b', schedule => 'continuous')} );
    arrives( $rig, 'a change arrives by itself' );
    my $pid = await_worker($rig);
    arrives( $rig, 'and another' );
    $rig->is( await_worker($rig), $pid, 'through the same worker' );
    $rig->is( $rig->method('src.a'), 'log', 'which reads the log' );
    $rig->is(
        $rig->rows( 'sync_status', 'job, health, age IS NOT NULL' ),
        'src.a|ok|t src.b|ok|t',
        'sync_status shows it'
    );
    $rig->job( 't', schedule => '1 hour' );
    $rig->is( $rig->await(q{SELECT last_success IS NOT NULL FROM sync_status WHERE job = 't'}),
        1, 'it leaves tablesync.max_workers to others' );
    $rig->sql(q{SELECT sync_drop_job('t')});
    return $rig->fails(
        q{SELECT sync_add_source('src', }
          . literal( $rig->source->uri )
          . q{, capture => 'none', replace => true)},
        ['is continuous'],
        'its log cannot be taken away'
    );
}

sub tables_agree {
    my ($rig) = @_;
    my $records = 'SELECT count(*) FROM sync_runs';
    my $before = $rig->sql($records);
    my $pause = $rig->source->is_mysql ? 'DO SLEEP(0.003)' : 'SELECT pg_sleep(0.003)';
    my @writers = map {
        $rig->source->in_background(
            "BEGIN; UPDATE a SET n = n + 1 WHERE id = $_; UPDATE b SET n = n + 1 WHERE id = $_; COMMIT; $pause;\n"
              x 400 )
    } 1 .. 2;
    my $seen = $rig->sql( <<~'SQL' );
        CREATE TEMP TABLE seen (a int, b int);
        DO $$ BEGIN
          WHILE NOT EXISTS (SELECT FROM seen WHERE a = 800) LOOP
            INSERT INTO seen SELECT (SELECT sum(n) FROM dw.a), (SELECT sum(n) FROM dw.b) FROM pg_sleep(0.005);
          END LOOP;
        END $$;
        SELECT count(DISTINCT a) > 2, bool_and(a = b) FROM seen
        SQL
    $_->() for @writers;
    $rig->is( $seen, 't|t', 'tables that change together agree after each commit' );
    return cmp_ok( $rig->sql($records) - $before, '<=', 4, 'and commits share their records' );
}

sub managing {
    my ($rig) = @_;
    $rig->is( $rig->run('src'), '+0 ~0 -0', 'sync_run works meanwhile' );
    arrives( $rig, 'and the worker goes on' );
    $rig->alter( 'src.b', filter => 'id = 1' );
    $rig->is( $rig->await('SELECT count(*) = 1 FROM dw.b'), 1, 'it follows an altered job' );
    $rig->sql('DELETE FROM dw.b');
    $rig->is( $rig->await('SELECT count(*) = 1 FROM dw.b'), 1, 'undoes a write to a target' );
    $rig->source->sql('ALTER TABLE a ADD extra int DEFAULT 7');
    $rig->is( $rig->await('SELECT sum(extra) = 14 FROM dw.a'), 1, 'and follows the schema' );

    $rig->sql(q{SELECT sync_alter_group('src', enabled => false)});
    eventually( sub { !$rig->source->readers }, 'the worker to go' );
    $rig->is( $rig->sql(q{SELECT count(*) FROM sync_runs WHERE status <> 'succeeded'}),
        0, 'pausing ends it, and its records' );
    $rig->sql(q{SELECT sync_alter_group('src', enabled => true)});
    return arrives( $rig, 'and resuming starts it' );
}

sub log_is_reset {
    my ($rig) = @_;
    my $source = $rig->source;
    my $reset = $source->is_mariadb ? 'RESET MASTER' : 'RESET BINARY LOGS AND GTIDS';
    await_worker($rig);
    $source->sql($reset);
    arrives( $rig, 'after a reset of the log that it is reading' );

    # While it writes, the worker is not listening, and so does not see the stream end.
    $rig->sql( <<~'SQL' );
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(2); RETURN new; END';
        CREATE TRIGGER dawdle BEFORE UPDATE ON dw.a FOR EACH ROW WHEN (new.v = 'slow') EXECUTE FUNCTION dawdle()
        SQL
    $source->sql(q{FLUSH BINARY LOGS; UPDATE a SET v = 'slow' WHERE id = 1});
    $rig->await(q{SELECT count(*) > 0 OR (SELECT v = 'slow' FROM dw.a WHERE id = 1) FROM pg_stat_activity WHERE wait_event = 'PgSleep'});
    $source->sql($reset);
    return arrives( $rig, 'and one while it writes' );
}

sub loses_its_limit {
    my ($rig) = @_;
    my $source = $rig->source;
    my $slots = 'SELECT count(*) FROM pg_replication_slots';
    await_worker($rig);
    $source->sql('ALTER SYSTEM SET max_slot_wal_keep_size = -1; SELECT pg_reload_conf()');
    eventually( sub { $source->sql("UPDATE b SET n = n + 1; $slots") == 0 }, 'the slot to go' );
    arrives( $rig, 'it gives up a slot that nothing limits any more, and goes on' );
    $source->sql('ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf()');
    return $rig->is( eventually( sub { $source->sql($slots) }, 'a slot' ), 1, 'until it may have one again' );
}

sub faults {
    my ($rig) = @_;
    await_worker($rig);
    $rig->source->kill_readers;
    arrives( $rig, 'it connects again' );
    await_worker($rig);
    $rig->source->is_mysql ? $rig->source->crash : $origin->restart;
    arrives( $rig, 'after a restart of the source' );
    $node->stop('immediate');
    $node->start;
    arrives( $rig, 'and of the warehouse' );
    $rig->source->is_mysql ? log_is_reset($rig) : loses_its_limit($rig);

    $rig->sql(q{ALTER TABLE dw.a ADD CHECK (v <> 'bad')});
    $rig->source->sql(q{UPDATE a SET v = 'bad' WHERE id = 1});
    $rig->is( $rig->await(q{SELECT last_error LIKE '%check%' FROM sync_status WHERE job = 'src.a'}),
        1, 'sync_status shows a failure' );
    arrives( $rig, 'until it is mended' );
    await_worker($rig);
    $rig->sql(q{SELECT sync_drop_group('src'); SELECT sync_drop_source('src')});
    return $rig->is( eventually( sub { !$rig->source->readers }, 'the worker to go' ),
        1, 'dropping ends it' );
}

each_log(
    sub {
        my ($rig) = @_;
        $_->($rig) for \&refusals, \&start, \&tables_agree, \&managing, \&faults;
    },
    warehouse => $node,
    source_node => $origin
);
done_testing();
