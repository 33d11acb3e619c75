# Writers change the sources while scheduled jobs of every mode run, and things break at random.

use strict;
use warnings FATAL => 'all';

use Proxy;
use Rig qw(literal start_node);
use Source;
use Test::More;
use Time::HiRes qw(sleep);

my $FAULTS = $ENV{TABLESYNC_FAULTS} // 14;
srand( $ENV{TABLESYNC_SEED} // 1 );

my $node = start_node( 'soaking', q{shared_preload_libraries = 'pg_tablesync'},
    'max_worker_processes = 12' );
my $origin = start_node('shaky');
my $rig = Rig->new( warehouse => $node, source_node => $origin );
my %sources = (
    pg => $rig->source,
    Source::mysql_is_available() ? ( my => Source->mysql( "soak$$", 'shaky-mysql' ) ) : ()
);
my %proxies = map { $_ => Proxy->new( $sources{$_}->port ) } keys %sources;
my @kinds = sort keys %sources;

# `state` has updates and deletes; `grows` no deletes; `events` only inserts.
my %JOBS = (
    mirror => q{'state'},
    by_time => q{'state', cursor => 'm'},
    keyless => q{'state', key => 'none'},
    full => q{'state', mode => 'full'},
    history => q{'state', mode => 'history'},
    upsert => q{'grows', mode => 'upsert', cursor => 'm', chunk_size => 500, lookback => '10'},
    append => q{'events', mode => 'append', chunk_size => 50, lookback => '0'},
    appended => q{'events', mode => 'append', chunk_size => 50},
    logged => q{'events', mode => 'append', key => 'none', cursor => 'm', chunk_size => 50},
);

for my $kind (@kinds) {
    my $source = $sources{$kind};
    $source->sql(
        "CREATE TABLE $_ (id int PRIMARY KEY, v int, m int); CREATE INDEX ${_}_m ON $_ (m, id); INSERT INTO $_ SELECT n, 0, 0 FROM "
          . $source->series(1000) )
      for qw(state grows events);
    my $port = $proxies{$kind}->port;
    $rig->sql(
        "SELECT sync_add_source('$kind', "
          . literal( $source->uri =~ s/:\d+\//:$port\//rx ) . ');'
          . join q{},
        map {
            "SELECT sync_create_job('$kind.$_', target => '${kind}_$_', schedule => '100 ms', timeout => '3 s', source => '$kind.' || $JOBS{$_});"
        } sort keys %JOBS
    );
}

my $clock = 1000;

sub changes {
    my $sql = q{};
    for ( 1 .. 30 ) {
        my ( $slice, $victim ) = ( int rand 97, 1 + int rand $clock++ );
        $sql .= "BEGIN; UPDATE $_ SET v = v + 1, m = $clock WHERE id % 97 = $slice; COMMIT;\n"
          for qw(state grows);
        $sql .= "INSERT INTO $_ VALUES ($clock, 0, $clock);\n" for qw(state grows events);
        $sql .= "DELETE FROM state WHERE id = $victim;\n";
    }
    return $sql;
}

# A worker that is running now, if one shows up soon.
sub some_worker {
    for ( 1 .. 40 ) {
        my $pid = $rig->sql('SELECT pid FROM sync_progress LIMIT 1');
        return $pid if $pid;
    }
    return;
}

sub crash_worker {
    my $pid = some_worker() or return;
    kill KILL => $pid or return;

    # One that had just exited crashes nothing.
    sleep 0.3;
    $rig->await('SELECT true');
    return;
}

my %FAULTS = (
    'kill -9 a worker' => \&crash_worker,
    'terminate a worker' =>
      sub { some_worker(); $rig->sql('SELECT pg_terminate_backend(pid) FROM sync_progress') },
    'cancel a run' =>
      sub { some_worker(); $rig->sql('SELECT sync_cancel(job) FROM sync_progress') },
    'crash the warehouse' => sub { some_worker(); $node->stop('immediate'); $node->start },
    'cut the network' => sub { some_worker(); $_->cut for values %proxies },
    'stall the network' => sub { some_worker(); $_->stall for values %proxies },
    'restart a source' => sub { some_worker(); $origin->stop('immediate'); $origin->start },
);
$FAULTS{'restart MySQL as a source'} = sub { some_worker(); $sources{my}->crash }
  if $sources{my};
my @names = sort keys %FAULTS;

for my $round ( 0 .. $FAULTS - 1 ) {
    my $fault = $names[ $round < @names ? $round : rand @names ];
    my @writers = map { $sources{$_}->in_background( changes() ) } @kinds;
    if ( $fault =~ /^restart/x ) { $_->() for splice @writers }
    $FAULTS{$fault}->();
    $_->() for @writers;
}

# The timeout was for stalled connections. Catching up may take longer on a busy machine.
$_->cut for values %proxies;
$rig->sql(qq{SELECT sync_alter_job('$_', reset => 'timeout')})
  for split q{ }, $rig->rows( 'sync_jobs', 'job' );
my $calm = $rig->sql('SELECT now()');
$rig->await("SELECT bool_and(coalesce(last_success > '$calm', false)) FROM sync_status");
note $rig->rows( 'sync_runs GROUP BY status', 'status, count(*)' );
cmp_ok( $rig->sql(q{SELECT count(*) FROM sync_runs WHERE status IN ('failed', 'interrupted')}),
    '>', 0, 'the faults hit runs' );
is( $rig->rows( q{sync_runs WHERE sqlstate !~ '^(08|57|HV|70|55)'}, 'DISTINCT error' ),
    q{}, 'which failed only for them' );

for my $kind (@kinds) {
    for my $job ( sort keys %JOBS ) {
        my ($table) = $JOBS{$job} =~ /(\w+)/x;
        my $target =
          $job eq 'history' ? "sync_as_of(NULL::${kind}_history, now())" : "${kind}_$job";
        ok(
            $rig->sql("SELECT id, v, m FROM $target ORDER BY id") eq
              $sources{$kind}->sql("SELECT id, v, m FROM $table ORDER BY id"),
            "$kind: $job equals its source after $FAULTS faults"
        );
    }
    is( $rig->sql(<<~"SQL"), 0, "$kind: the history is consistent" );
        SELECT count(*) FROM (
          SELECT *, lead(fromtimestamp) OVER later AS next, lead(v) OVER later AS next_v FROM ${kind}_history
          WINDOW later AS (PARTITION BY id ORDER BY fromtimestamp)) versions
        WHERE totimestamp <= fromtimestamp OR next IS NOT NULL AND (totimestamp IS DISTINCT FROM next OR next_v <= v)
        SQL
}

done_testing();
