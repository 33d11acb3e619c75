# A broken, cancelled or silent read changes nothing, and is logged.

use strict;
use warnings FATAL => 'all';

use Proxy;
use Rig qw(each_reader eventually);
use Source;
use Test::More;

# A view that sends its first rows, and then waits for a lock that the test holds.
sub stalling_view {
    my ($source) = @_;
    my $wait =
      $source->is_mysql
      ? q{get_lock(database(), 170)}
      : q{length(pg_advisory_xact_lock_shared(1)::text) + 1};
    $source->sql(
        'CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, repeat(\'x\', 100) FROM '
          . $source->series(5000)
          . "; CREATE VIEW stalls AS SELECT id, v, CASE WHEN id = 4000 THEN $wait ELSE 1 END AS one FROM t"
    );
    return;
}

sub while_stalled {
    my ( $rig, $job, $interrupt ) = @_;
    my $source = $rig->source;
    my $lock = $source->hold(
        $source->is_mysql ? 'SELECT get_lock(database(), 170)' : 'SELECT pg_advisory_lock(1)' );
    my $run = $rig->in_background("SELECT sync_run('$job')");
    eventually(
        sub {
            $source->readers(
                $source->is_mysql ? q{state = 'User lock'} : q{wait_event = 'advisory'} );
        },
        'the read to stall'
    );
    $interrupt->();
    my $messages = $run->();
    $lock->('SELECT 1');
    eventually( sub { !$source->readers }, 'the sessions to end' );
    return $messages;
}

sub broken_reads {
    my ($rig) = @_;
    my $source = $rig->source;
    stalling_view($source);
    my @modes = qw(mirror full append upsert history);
    for my $mode (@modes) {
        $rig->job(
            $mode,
            source => 'src.stalls',
            target => "t_$mode",
            mode => $mode,
            key => 'id',
            cursor => 'none'
        );
        $rig->run($mode);
    }
    ok(
        eventually( sub { !$source->readers }, 'the sessions to end' ),
        $rig->reader . ': no session is left at the source'
    );
    $source->sql(q{UPDATE t SET v = repeat('y', 100); INSERT INTO t VALUES (0, 'new')});
    for my $mode (@modes) {
        $rig->has( while_stalled( $rig, $mode, sub { $source->kill_readers } ),
            ['ERROR'], "a killed connection fails $mode" );
        $rig->has( while_stalled( $rig, $mode, sub { $rig->sql("SELECT sync_cancel('$mode')") } ),
            ['57014'], "$mode can be cancelled in mid-result" );
        $rig->is(
            $rig->rows( "t_$mode", 'count(*), max(left(v, 1))' ) . q{ }
              . $rig->rows( "sync_runs WHERE job = '$mode'", 'status' ),
            '5000|x failed failed succeeded',
            "$mode keeps its old rows, and logs both failures"
        );
    }
    while_stalled( $rig, 'mirror',
        sub { $rig->sql('SELECT pg_terminate_backend(pid) FROM sync_progress') } );
    $rig->is( $rig->last_run( 'mirror', 'status' ),
        'interrupted', 'a terminated session is logged too' );
    return;
}

sub silent_sources {
    my ($rig) = @_;
    $rig->source->sql('CREATE TABLE t (id int PRIMARY KEY)') if $rig->source->is_sqlserver;
    $rig->job( 't', timeout => '300 ms' );
    my $lock = $rig->source->lock_table('t');
    $rig->run_fails(
        't',
        [ '57014', 'timed out' ],
        'a timeout ends the wait for a lock at the source'
    );
    $lock->('SELECT 1');

    # Goes silent after the first bytes, which for MySQL is in the TLS handshake.
    my $proxy = Proxy->new( $rig->source->port, 1 );
    $rig->sql( q{ALTER SERVER src OPTIONS (SET port '} . $proxy->port . q{')} );
    $rig->run_fails( 't', [ '57014', 'timed out' ], 'and the wait for a login' );
    $rig->alter( 't', reset => 'timeout' );
    $rig->fails( q{SET statement_timeout = 300; SELECT sync_run('t')},
        ['statement timeout'], 'as does a cancel' );
    $rig->is( $rig->sql(q{SELECT health, consecutive_failures FROM sync_status WHERE job = 't'}),
        'failing|3', 'and each is logged' );
    return;
}

# A table that is reloaded after the snapshot would look empty in it.
sub reloaded_source {
    my ($rig) = @_;
    my $source = $rig->source;
    $source->sql('CREATE TABLE reloaded (id int PRIMARY KEY); INSERT INTO reloaded VALUES (1)');
    $rig->job('reloaded');
    $rig->run('reloaded');
    my $loader = $source->hold('BEGIN; TRUNCATE reloaded; INSERT INTO reloaded VALUES (1), (2)');
    my $run = $rig->in_background(q{SELECT rows_inserted, rows_deleted FROM sync_run('reloaded')});
    eventually( sub { $source->readers(q{wait_event = 'relation'}) }, 'the run to wait' );
    $loader->('COMMIT');
    return $rig->is( $run->(), '1|0',
        'a source that is reloaded during the run does not look empty' );
}

sub cancelled_at_source {
    my ($rig) = @_;
    $rig->sql(q{SELECT sync_create_group('apart', atomic => false)});
    $rig->job( $_, source => "src.$_", target => "apart_$_", job_group => 'apart' )
      for qw(stalls t);

    # A group gives up its wait for a lock and begins anew, so one cancel can fall between two waits.
    my $cancel = sub {
        $rig->source->sql( 'SELECT pg_cancel_backend(pid) FROM pg_stat_activity'
              . q{ WHERE datname = current_database() AND wait_event = 'advisory'} );
        return $rig->last_run( 'stalls', 'status' ) eq 'failed';
    };
    $rig->has(
        while_stalled( $rig, 'apart', sub { eventually( $cancel, 'the job to fail' ) } ),
        [ 'stalls,failed', 't,succeeded' ],
        'a cancel at the source fails only that job'
    );
    $rig->sql(q{SELECT sync_drop_group('apart')});
    return;
}

each_reader(
    sub {
        my ($rig) = @_;
        reloaded_source($rig) if $rig->source->is_postgres;

        # Nothing makes a snapshot's read wait there, so sqlserver_faults.pl breaks those.
        broken_reads($rig) if !$rig->source->is_sqlserver;
        cancelled_at_source($rig) if $rig->reader eq 'copy';
        silent_sources($rig);
    }
);
done_testing();
