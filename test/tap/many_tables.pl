# Many tables, partitions and instances take few round trips, logins and locks.

use strict;
use warnings FATAL => 'all';

use Distant;
use Logged qw(each_log);
use Rig qw(each_reader source_sql start_node);
use Test::More;

my $TABLES = 50;

# Points the source at a proxy.
sub far_away {
    my ($rig) = @_;
    my $proxy = Distant->new( $rig->source->port );
    $rig->sql( source_sql( 'src', $rig->source->uri =~ s/:\d+\//:${\ $proxy->port}\//rx ) );
    return $proxy;
}

sub small_tables {
    my ($count) = @_;
    return join q{}, map {
        "CREATE TABLE t$_ (id int PRIMARY KEY, v int, UNIQUE (v)); INSERT INTO t$_ VALUES (1, 1);"
    } 1 .. $count;
}

sub round_trips {
    my ($rig) = @_;
    $rig->source->sql( small_tables($TABLES) );
    my $proxy = far_away($rig);
    my $kind = $rig->reader . ( $rig->isa('Logged') ? ' with its log' : q{} );
    my %work = (
        'adding the tables' => q{SELECT sync_add_tables('src', 'dw', indexes => 'all')},
        'loading them' => q{SELECT sync_run('src')},
        'running again' => q{SELECT sync_run('src')},
    );
    for my $what ( sort keys %work ) {
        my ( undef, $trips ) = $proxy->count( sub { $rig->sql( $work{$what} ) } );

        # The log has a login of its own, and its first run sets it up.
        next if $rig->isa('Logged') && $what eq 'loading them';
        cmp_ok(
            $trips, '<=',
            2 * $TABLES + ( $rig->isa('Logged') ? 30 : 15 ),
            "$kind: round trips for $what"
        );
    }
    $rig->source->sql('UPDATE t7 SET v = 2; DELETE FROM t8');
    return $rig->is( $rig->run('src') . $rig->rows('dw.t7'),
        '+0 ~1 -11|2', 'each table gets its own changes' );
}

# The locks that $sql leaves in its transaction.
sub locks_of {
    my ( $rig, $sql ) = @_;
    return $rig->sql( "BEGIN; SELECT FROM ($sql) work;"
          . ' SELECT count(DISTINCT (locktype, relation, classid, objid, objsubid)) FROM pg_locks'
          . ' WHERE pid = pg_backend_pid(); COMMIT' ) =~ s/\n//grx;
}

sub instances {
    my ($rig) = @_;
    $rig->source->sql(
        'CREATE TABLE people (id int PRIMARY KEY, v int); INSERT INTO people SELECT n, 0 FROM '
          . $rig->source->series(110) );
    $rig->sql(q{SELECT sync_create_group('person', root => 'people')});
    $rig->job( 'people', job_group => 'person', filter => 'id = {INSTANCE}' );
    $rig->sql(q{SELECT FROM generate_series(1, 110) n, sync_get('person', n::text)});
    $rig->source->sql('UPDATE people SET v = 1');
    my $proxy = far_away($rig);
    my $locks;
    my ($logins) =
      $proxy->count( sub { $locks = locks_of( $rig, q{SELECT count(*) FROM sync_run('person')} ) }
      );
    $rig->is(
        "$logins " . $rig->rows( 'people', 'sum(v)' ),
        '1 110',
        'all instances are run over one login'
    );
    cmp_ok( $locks, '<', 100, 'and with no lock each' );
    ($logins) = $proxy->count( sub { $rig->sql(q{SELECT sync_wait(sync_start('person'))}) } );
    return $rig->is( $logins, 1, 'a worker also logs in once' );
}

each_reader( $_, only => [qw(copy mysql)] ) for \&round_trips, \&instances;
each_log( \&round_trips );

# Both servers have room for about 700 locks.
my @scarce =
  ( 'max_locks_per_transaction = 10', 'max_wal_senders = 5', 'max_worker_processes = 8' );
my $source_node = start_node( 'scarce_source', @scarce );
my $warehouse = start_node( 'scarce_warehouse', @scarce );
my $rig = Rig->new( warehouse => $warehouse, source_node => $source_node );
$rig->source->sql( small_tables(60) );
$rig->sql(q{SELECT sync_add_tables('src', 'dw'); SELECT sync_run('src')});
cmp_ok(
    locks_of( $rig, q{SELECT count(*) FROM sync_run('src')} ),
    '<',
    4 * 60 + 100,
    'a table takes four locks'
);

my $release = $rig->hold(q{BEGIN; SELECT FROM sync_run('src')});
$rig->fails( q{SET lock_timeout = 100; SELECT sync_alter_job('src.t1', enabled => false)},
    ['lock timeout'], 'a job cannot be altered while its large group runs' );
$release->('COMMIT');

$rig->source->sql( small_tables(150) =~ s/\bt(\d)/u$1/grx );
$rig->sql(q{SELECT sync_add_tables('src', 'dw')});
$rig->fails(
    q{SELECT sync_run('src')},
    [ '53400', 'the warehouse has room for', 'max_locks_per_transaction' ],
    'too many tables for the warehouse are refused'
);

sub partitioned {
    my ( $name, $count ) = @_;
    return
        "CREATE TABLE $name (id int PRIMARY KEY, a int, b int) PARTITION BY LIST (id);"
      . "CREATE INDEX ON $name (a); CREATE INDEX ON $name (b);"
      . join( q{},
        map { "CREATE TABLE ${name}_$_ PARTITION OF $name FOR VALUES IN ($_);" } 1 .. $count )
      . "INSERT INTO $name SELECT generate_series(1, $count);";
}

$rig = Rig->new( warehouse => $warehouse, source_node => $source_node );
$rig->source->sql( join q{}, map { partitioned( "p$_", 80 ) } 1 .. 4 );
$rig->sql(q{SELECT sync_add_tables('src', 'dw')});
$rig->alter( 'src.p4', after_sql => 'SELECT pg_advisory_xact_lock(1)' );
$release = $rig->hold('SELECT pg_advisory_lock(1)');
my $run = $rig->run_in_background('src');
$rig->await(q{SELECT count(*) = 1 FROM pg_locks WHERE NOT granted});
is(
    $rig->source->sql(
        'SELECT relkind, count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation WHERE relation > 16384 GROUP BY 1 ORDER BY 1'
    ),
    "p|4\nr|320",
    'a run that has read many partitions holds them, but not their indexes'
);
$release->('SELECT');
is( $run->(), '+320 ~0 -0', 'and has all of their rows' );

# The run pauses at its first target, and reads the other table after a partition has joined it.
$rig->never_give_way;
$rig->source->sql(
    'UPDATE p1 SET a = 1; CREATE TABLE late (LIKE p4 INCLUDING ALL); INSERT INTO late VALUES (100)'
);
$release = $rig->hold('BEGIN; LOCK dw.p1 IN SHARE MODE');
$run = $rig->run_in_background('src');
$rig->await(q{SELECT count(*) = 1 FROM pg_locks WHERE NOT granted});
$rig->source->sql(
    'TRUNCATE late; INSERT INTO late VALUES (101); ALTER TABLE p4 ATTACH PARTITION late DEFAULT');
$release->('COMMIT');
is( $run->(), '+1 ~80 -0', 'a partition that is attached meanwhile makes it try again' );

$rig->source->sql( partitioned( 'huge', 200 ) =~ s/INSERT.*//rx );
$rig->fails(
    $rig->job_sql('huge'),
    [ '53400', 'source "src" has room for', 'max_locks_per_transaction' ],
    'too many partitions for the source are refused'
);
$rig->job( 'huge', filter => 'id = 7' );
is( $rig->run('huge'), '+0 ~0 -0', 'unless a filter leaves most of them out' );

done_testing();
