# A run that waits for a lock holds up nobody, fails nobody's read, and can be watched and stopped.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader eventually start_node);
use Test::More;

my $node = start_node(
    'neighbours',
    q{shared_preload_libraries = 'pg_tablesync'},
    'max_worker_processes = 12'
);
my $IS_WAITING =
  q{SELECT count(*) > 0 FROM sync_progress WHERE phase = 'waiting' AND waiting_for IS NOT NULL};

sub report {
    my ( $rig, @tables ) = @_;
    return $rig->hold( 'SET application_name = report; BEGIN; SELECT FROM ' . join q{, }, @tables );
}

sub behind_a_report {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql("CREATE TABLE $_ (id int PRIMARY KEY); INSERT INTO $_ VALUES (1)") for qw(a b);
    $rig->sql(q{SELECT sync_create_group('g')});
    $rig->job( $_, job_group => 'g' ) for qw(a b);
    $rig->run('g');
    my $report = report( $rig, 'b' );
    $source->sql('ALTER TABLE b ADD v int');
    my $run = $rig->run_in_background('g');
    $rig->await($IS_WAITING);
    $rig->is(
        $rig->rows(
            'sync_progress JOIN pg_stat_activity s ON s.pid = waiting_for',
            'job, application_name'
        ),
        'b|report',
        'sync_progress names the process that a run waits for'
    );

    # Each of these would wait for as long as the report lasts, which is until they are done.
    $source->sql('ALTER TABLE a ADD v int; INSERT INTO a VALUES (2, 2)');
    $rig->is( $rig->rows('a, b'), '1|1',
        'the source can be altered and written, and the targets read' );
    ok( eventually( sub { $rig->reader eq 'fdw' || !$source->readers }, 'the run to leave' ),
        'the run has left its source' );
    $report->('COMMIT');
    $rig->is(
        $run->() . q{ } . $rig->rows('a'),
        '+1 ~0 -0 1| 2|2',
        'it then reads the source anew'
    ) if $rig->reader ne 'fdw';
    $run->() if $rig->reader eq 'fdw';

    $rig->sql(q{SELECT sync_alter_group('g', atomic => false)});
    $source->sql('ALTER TABLE a ADD u int');
    my $migration = $source->lock_table('b');
    $run = $rig->run_in_background('g');
    eventually( sub { $source->waiting }, 'the run to wait' );
    $rig->is( $rig->rows( 'a', 'count(*) > 0' ),
        't', 'a target that it has altered can be read while it waits for its source' );
    $migration->('SELECT 1');
    $rig->has( $run->(), ['-0'], 'and the run then goes on' );

    $rig->sql(q{SELECT sync_alter_group('g', atomic => true)});
    $migration = $source->lock_table('b');
    $run = $rig->run_in_background('g');
    eventually( sub { $source->waiting }, 'the run to wait' );
    $source->sql('ALTER TABLE a ADD w int');
    $migration->('SELECT 1');
    return $rig->is( $run->(), '+0 ~0 -0',
        'nor does it hold one of the source\'s tables while it waits for another' );
}

each_reader( \&behind_a_report, warehouse => $node );

my $rig = Rig->new( warehouse => $node );
my $source = $rig->source;
$source->sql(
    'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT n, n FROM generate_series(1, 6) n'
);

for my $atomic (qw(true false)) {
    $rig->sql("SELECT sync_create_group('reload', atomic => $atomic, replace => true)");
    $rig->job(
        $_,
        source => 'src.t',
        mode => 'full',
        cleanup => 'truncate',
        job_group => 'reload',
        replace => 'true'
    ) for qw(a b);
    $rig->run('reload');
    my $report = report( $rig, 'b' );
    my $run = $rig->run_in_background('reload');
    $rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    ok( eval { $report->('SELECT FROM a; COMMIT'); 1 },
        "atomic $atomic: a report that reads the tables in another order finishes" );
    is( $run->(), '+12 ~0 -12', 'and so does the run' );
}

my $report = report( $rig, 'b' );
my $run = $rig->in_background(q{BEGIN; SELECT sync_run('a'); SELECT sync_run('b')});
$rig->await($IS_WAITING);
ok( eval { $report->('SELECT FROM a; COMMIT'); 1 },
    q{a report also survives the locks that a run's caller holds} );
$rig->has( $run->(), [ '40P01', 'job "b"' ], 'since the run takes the deadlock on itself' );

$report = report( $rig, 'b' );
$rig->fails(
    q{SET lock_timeout = '800 ms'; SELECT sync_run('b')},
    [ '55P03', 'waiting for process' ],
    'lock_timeout ends the wait'
);
$rig->fails( q{SET statement_timeout = '800 ms'; SELECT sync_run('b')},
    ['statement timeout'], 'so does statement_timeout' );
$rig->alter( 'b', timeout => '800 ms' );
$rig->run_fails( 'b', ['timed out'], q{and the job's timeout} );
$rig->alter( 'b', reset => 'timeout' );

for my $names ( [qw(b b)], [qw(reload a)], [qw(b reload)] ) {
    my ( $started, $cancelled ) = @{$names};
    $run = $rig->run_in_background($started);
    $rig->await($IS_WAITING);
    $rig->has(
        $rig->sql("SELECT sync_cancel('$cancelled')") . $run->(),
        [ 't', '57014' ],
        "sync_cancel of $cancelled stops a waiting run of $started"
    );
}

$rig->job( 'c', source => 'src.t' );
$source->sql('CREATE TABLE locked (id int PRIMARY KEY)');
$rig->job('locked');
my $lock = $source->lock_table('locked');
my @runs = map { $rig->in_background("SELECT sync_run('$_')") } qw(b locked);
$rig->await(
    q{SELECT count(*) = 2 FROM pg_stat_activity WHERE query LIKE 'SELECT sync_run%' AND now() - query_start > '10.5 s'}
);
$_->('COMMIT') for $report, $lock;
like(
    $runs[0]->(),
    qr/NOTICE.*waiting\sfor\sprocess\s\d+/x,
    'the notice keeps coming while a run waits for a lock'
);
like( $runs[1]->(), qr/NOTICE.*connecting/x, 'or for its source' );

my $altering = $rig->hold(q{BEGIN; SELECT sync_alter_job('c', retries => 1)});
$run = $rig->run_in_background('c');
$rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$rig->has(
    $rig->sql(q{SELECT sync_cancel('c')}) . $run->(),
    [ 't', '57014' ],
    'sync_cancel stops a run that waits for its definition'
);
$altering->('COMMIT');

$rig->sql(q{SELECT sync_create_group('one', root => 'self')});
$rig->job( $_, source => 'src.t', filter => 'id = {INSTANCE}', job_group => 'one' )
  for qw(self more);
$rig->sql(q{SELECT sync_get('one', n) FROM generate_series(1, 6) n});
for my $round ( 1 .. 3 ) {
    $source->sql("ALTER TABLE t ADD c$round int DEFAULT $round");
    my @callers = map {
        $rig->in_background(
            "SET client_min_messages = warning; SELECT DISTINCT status FROM sync_get('one', $_, 'force')"
        )
    } 1 .. 6;
    is(
        join( q{ }, map { $_->() } @callers ) . $rig->rows( 'more', "sum(c$round)" ),
        join( q{ }, ('succeeded') x 6 ) . 6 * $round,
        'six callers of sync_get take turns over a new column'
    );
}

# Each first run creates the schema, which the others must wait for.
for my $round ( 1 .. 3 ) {
    $rig->sql("SELECT sync_create_group('apart$round', atomic => false)");
    $rig->job(
        "apart$round$_",
        source => 'src.t',
        target => "s$round.$_",
        job_group => "apart$round",
        after_sql => 'SELECT pg_sleep(0.05)'
    ) for qw(c b a);
    $rig->sql("SELECT sync_alter_group('apart$round', schedule => 'once')");
    $rig->sql("SELECT sync_run('apart$round')");
}
$rig->await(q{SELECT count(*) = 0 FROM sync_runs WHERE status = 'running'});
is( $rig->rows( q{sync_runs WHERE job LIKE 'apart%'}, 'DISTINCT status' ),
    'succeeded', 'so do sync_run and the scheduler on a group that is not atomic' );

sub keeps_its_pace {
    my ($name) = @_;
    my $since = $rig->sql('SELECT now()');
    return ok(
        $rig->await(
            "SELECT count(*) >= 10 FROM sync_runs WHERE job = 'c' AND status = 'succeeded' AND started_at > '$since'"
        ),
        $name
    );
}

my @blocked = map { "blocked$_" } 1 .. 5;
$rig->job( $_, source => 'src.t', mode => 'full', cleanup => 'truncate' ) for @blocked;
$rig->run($_) for @blocked;
$report = report( $rig, @blocked );
$rig->alter( $_, schedule => '100 ms' ) for @blocked, 'c';
$rig->await(q{SELECT count(*) = 2 FROM sync_runs WHERE strategy LIKE 'put off%'});
keeps_its_pace('a frequent job goes on while more jobs wait for a report than there are workers');
$report->('COMMIT');
my $freed = $rig->sql('SELECT now()');
ok(
    $rig->await(
        "SELECT bool_and(last_success > '$freed') FROM sync_status WHERE job LIKE 'blocked%'"),
    'all of which run afterwards'
);
$rig->alter( $_, schedule => 'manual' ) for @blocked;

$rig->job( "migrated$_", source => 'src.locked' ) for 1 .. 4;
$lock = $source->lock_table('locked');
$rig->alter( "migrated$_", schedule => '100 ms' ) for 1 .. 4;
$rig->await(q{SELECT count(DISTINCT job) = 4 FROM sync_runs WHERE job LIKE 'migrated%'});
keeps_its_pace('or for a migration at the source');
$lock->('COMMIT');
$rig->alter( "migrated$_", schedule => 'manual' ) for 1 .. 4;

$rig->job( "long$_", source => 'src.t', schedule => '1 hour', after_sql => 'SELECT pg_sleep(600)' )
  for 1 .. 4;
$rig->await(
    q{SELECT count(*) = 3 FROM sync_progress WHERE job LIKE 'long%' AND phase = 'finishing'});
keeps_its_pace('long runs leave a worker free for it');
$rig->alter( 'c', schedule => 'manual' );
ok( $rig->await(q{SELECT count(*) = 4 FROM sync_progress WHERE job LIKE 'long%'}),
    'and take it when no job is frequent' );

done_testing();
