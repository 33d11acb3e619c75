# Writers change the sources while scheduled jobs of every mode run, and things break at random.

use strict;
use warnings FATAL => 'all';

use Logged qw(lengthen_log start_logged_node);
use PostgreSQL::Test::Utils qw(slurp_file);
use Proxy;
use Rig qw(literal start_node);
use Source;
use Test::More;
use Time::HiRes qw(sleep);

my $FAULTS = $ENV{TABLESYNC_FAULTS} // 16;
srand( $ENV{TABLESYNC_SEED} // 1 );

my $node = start_node( 'soaking', q{shared_preload_libraries = 'pg_tablesync'},
    'max_worker_processes = 16' );
my $origin = start_logged_node('shaky');
my $rig = Rig->new( warehouse => $node, source_node => $origin );
my %sources = (
    pg => $rig->source,
    my => Source->mysql( 'soak', 'logged-shaky' )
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
    picky => q{'state', on_bad_row => 'set_aside'},
    picky_by_time =>
      q{'grows', mode => 'upsert', cursor => 'm', lookback => '10', on_bad_row => 'set_aside'},
    upsert => q{'grows', mode => 'upsert', cursor => 'm', chunk_size => 500, lookback => '10'},
    append => q{'events', mode => 'append', chunk_size => 50, lookback => '0'},
    appended => q{'events', mode => 'append', chunk_size => 50},
    logged => q{'events', mode => 'append', key => 'none', cursor => 'm', chunk_size => 50},
);

# The same over a second source, whose log is read. Every transaction changes `state` and `grows`
# alike, and the jobs of the group check that before each commit.
my $AGREE = <<~'SQL';
    SELECT 1 / (count(*) = 0)::int FROM KIND_live_state s JOIN KIND_live_grows g USING (id) WHERE s.v <> g.v
    SQL
my %LOGGED_JOBS = (
    by_log => q{'state', schedule => '100 ms'},
    picky_by_log => q{'state', schedule => '100 ms', on_bad_row => 'set_aside'},
    live_alone => q{'events', schedule => 'continuous', mode => 'append'},
    live_grows => q{'grows', job_group => 'KIND_live'},
    live_state => q{'state', job_group => 'KIND_live', after_sql => }
      . literal($AGREE),
);

sub add_jobs {
    my ( $kind, $source, $jobs, $options ) = @_;
    return $rig->sql(
        join q{},
        map {
            "SELECT sync_create_job('$kind.$_', target => '${kind}_$_', $options, source => '$source.' || $jobs->{$_});"
              =~ s/KIND/$kind/grx
        } sort keys %{$jobs}
    );
}

for my $kind (@kinds) {
    my $source = $sources{$kind};
    $source->sql(
        "CREATE TABLE $_ (id int PRIMARY KEY, v int, m int); CREATE INDEX ${_}_m ON $_ (m, id); INSERT INTO $_ SELECT n, 0, 0 FROM "
          . $source->series(1000) )
      for qw(state grows events);

    # As `v` counts up, rows turn bad and good again.
    $rig->sql("CREATE TABLE ${kind}_$_ (id int PRIMARY KEY, v int CHECK (v % 13 <> 3), m int)")
      for qw(picky picky_by_time picky_by_log);

    # These have no timeout, so a run that waited in anyone's way would stay there.
    $source->sql("CREATE TABLE $_ (id int PRIMARY KEY); INSERT INTO $_ VALUES (1)") for qw(a b);
    $rig->sql(
        "SELECT sync_add_source('direct_$kind', " . literal( $source->uri ) . ');' . <<~"SQL" );
        SELECT sync_add_tables('direct_$kind', 'reported_$kind', tables => 'a, b');
        SELECT sync_alter_job('direct_$kind.a', mode => 'full', cleanup => 'truncate');
        SELECT sync_run('direct_$kind');
        SELECT sync_alter_group('direct_$kind', schedule => '300 ms');
        SQL
    my $port = $proxies{$kind}->port;
    my $uri = literal( $source->uri =~ s/:\d+\//:$port\//rx );
    $source->allow_capture;
    $rig->sql( "SELECT sync_add_source('$kind', $uri);"
          . "SELECT sync_add_source('log_$kind', $uri, capture => 'log');"
          . "SELECT sync_create_group('${kind}_live', schedule => 'continuous')" );
    add_jobs( $kind, $kind, \%JOBS, q{schedule => '100 ms', timeout => '3 s'} );
    add_jobs( $kind, "log_$kind", \%LOGGED_JOBS, q{timeout => '3 s'} );
}

my $clock = 1000;

sub changes {
    my $sql = q{};
    for ( 1 .. 30 ) {
        my ( $slice, $victim ) = ( int rand 97, 1 + int rand $clock++ );
        my $update = "SET v = v + 1, m = $clock WHERE id % 97 = $slice";
        $sql .= "BEGIN; UPDATE state $update; UPDATE grows $update; COMMIT;\n";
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

my ( $migrations, $failed_reports ) = ( 0, 0 );
my %added;    # the last column, by kind and table

sub migrate {
    my ( $kind, $table ) = @_;
    my $column = 'c' . ++$migrations;
    my $previous = $added{$kind}{$table};
    $added{$kind}{$table} = $column;
    return $sources{$kind}->sql( "ALTER TABLE $table ADD $column int DEFAULT 1"
          . ( $previous ? ", DROP $previous" : q{} )
          . "; INSERT INTO $table (id) VALUES ($migrations + 1)" );
}

# The report lasts until the source's statements and a second report are done.
sub long_report {
    my $kind = $kinds[ rand @kinds ];
    my $report = $rig->hold("BEGIN; SELECT FROM reported_$kind.b");
    migrate( $kind, 'b' );
    $rig->await(
        "SELECT count(*) > 0 FROM sync_progress WHERE job = 'direct_$kind.b' AND waiting_for IS NOT NULL"
    );
    migrate( $kind, 'a' );
    $rig->sql("SELECT FROM reported_$kind.a, reported_$kind.b");
    eval { $report->("SELECT FROM reported_$kind.a; COMMIT"); 1 } or $failed_reports++;
    return;
}

my %FAULTS = (
    'a long report and two migrations' => \&long_report,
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
    lengthen_log( $sources{pg} ) if $round % 20 == 10;
    $_->() for @writers;
}

# The timeout was for stalled connections. Catching up may take longer on a busy machine.
$_->cut for values %proxies;
$rig->sql(qq{SELECT sync_alter_job('$_', reset => 'timeout')})
  for split q{ }, $rig->rows( 'sync_jobs WHERE timeout IS NOT NULL', 'job' );
my $calm = $rig->sql('SELECT now()');
$rig->await("SELECT bool_and(coalesce(last_success > '$calm', false)) FROM sync_status");
note $rig->rows( 'sync_runs GROUP BY status', 'status, count(*)' );
cmp_ok( $rig->sql(q{SELECT count(*) FROM sync_runs WHERE status IN ('failed', 'interrupted')}),
    '>', 0, 'the faults hit runs' );
is( $rig->rows( q{sync_runs WHERE sqlstate !~ '^(08|57|HV|70|55)'}, 'DISTINCT error' ),
    q{}, 'which failed only for them' );
is( $failed_reports, 0, 'no report failed' );
unlike( slurp_file( $node->logfile ), qr/deadlock\sdetected/x, 'and nobody met a deadlock' );
unlike( slurp_file( $node->logfile ), qr/by\ssignal\s(?!9)/x, 'no process crashed by itself' );

for my $kind (@kinds) {
    isnt( $rig->sql("SELECT count(*) FROM sync_runs WHERE job = '$kind.by_log' AND strategy ~ ' log '"),
        0, "$kind: the log was read" );
    for my $job ( sort keys %JOBS, keys %LOGGED_JOBS ) {
        my ($table) = ( $JOBS{$job} // $LOGGED_JOBS{$job} ) =~ /(\w+)/x;
        my $target =
          $job eq 'history' ? "sync_as_of(NULL::${kind}_history, now())" : "${kind}_$job";
        my $is_good = $job =~ /picky/x ? 'v % 13 <> 3' : 'true';
        my $rejects = "SELECT (key ->> 'id')::int FROM sync_rejects WHERE job = '$kind.$job'";
        ok(
            $rig->sql(
                "SELECT id, v, m FROM $target WHERE id NOT IN ($rejects) ORDER BY id; $rejects ORDER BY 1"
            ) eq $sources{$kind}->sql(
                "SELECT id, v, m FROM $table WHERE $is_good ORDER BY id; SELECT id FROM $table WHERE NOT ($is_good) ORDER BY id"
            ),
            "$kind: $job equals its source, but for its rejects, after $FAULTS faults"
        );
    }
    for my $table (qw(a b)) {
        my $select = 'SELECT id, ' . ( $added{$kind}{$table} // 'id' );
        is(
            $rig->sql("$select FROM reported_$kind.$table ORDER BY id"),
            $sources{$kind}->sql("$select FROM $table ORDER BY id"),
            "$kind: so does the migrated table $table"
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
