# Memory stays flat, whatever the number and size of the rows.

use strict;
use warnings FATAL => 'all';

use Logged qw(each_log);
use PostgreSQL::Test::Utils qw(slurp_file system_or_bail);
use Rig qw(each_reader start_node);
use Test::More;

plan skip_all => 'AddressSanitizer reserves more than the cap' if $ENV{ASAN_OPTIONS};

# Each table is larger than the cap. At 1, they have 20 million rows and 2,000 rows of 1 MB.
my $SCALE = $ENV{TABLESYNC_MEMORY_SCALE} // 0.1;
my $CAP = 150 * 1024 * 1024;

my $node = start_node( 'capped', 'max_wal_size = 4GB' );
my ($postmaster) = slurp_file( $node->data_dir . '/postmaster.pid' ) =~ /(\d+)/x;
system_or_bail( 'prlimit', "--pid=$postmaster", "--data=$CAP" );
like( ( $node->psql( 'postgres', q{SELECT length(repeat('x', 200000000))} ) )[2],
    qr/out\sof\smemory/x, 'the cap is in force' );

each_reader(
    sub {
        my ($rig) = @_;
        return if $rig->reader eq 'fdw';    # the wrapper's own batches count rows, not bytes
        my $source = $rig->source;
        my %tables =
          ( narrow => [ 20_000_000 * $SCALE, 80 ], heavy => [ 2000 * $SCALE, 1_048_576 ] );
        for my $name ( sort keys %tables ) {
            my ( $rows, $bytes ) = @{ $tables{$name} };
            $rig->job(
                $name,
                server => 'src',
                key => 'id',
                query => "SELECT n AS id, repeat('x', $bytes) AS v FROM " . $source->series($rows)
            );
            $rig->is(
                $rig->run($name) . $rig->run($name),
                "+$rows ~0 -0+0 ~0 -0",
                "$rows rows of $bytes bytes load and compare under the cap"
            );
        }
    },
    warehouse => $node
);

# The keys alone are larger than the cap. With a filter, PostgreSQL's log is not skipped.
each_log(
    sub {
        my ($rig) = @_;
        my $source = $rig->source;
        my $rows = 800_000 * $SCALE;
        $source->sql(q{CREATE TABLE wide (k varchar(2100) PRIMARY KEY)} . $source->choose( postgres => q{}, mysql => ' CHARSET ascii' ) . q{; INSERT INTO wide VALUES ('a')});
        $rig->job( 'wide', filter => q{k < 'x'} );
        $rig->run('wide');
        $source->sql( q{INSERT INTO wide SELECT concat('x', n, repeat('x', 2000)) FROM } . $source->series($rows) . q{; INSERT INTO wide VALUES ('b')} );
        $rig->runs( 'wide', '+1 ~0 -0', 'too many of its rows changed', "one transaction of $rows long keys is read under the cap" );
    },
    warehouse => $node
);

done_testing();
