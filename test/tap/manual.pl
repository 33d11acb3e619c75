# The SQL examples of the README and the manual work, in the order in which a reader meets them.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Rig qw(has_extension start_node);
use Test::More;

my %NEEDS = ( citus => qr/create_distributed/x, pg_cron => qr/cron[.]/x );
my %has = map { $_ => has_extension($_) } keys %NEEDS;

my $node = start_node('manual');
my $rig = Rig->new( warehouse => $node );
my $database = $rig->database;
$rig->source->sql(<<~'SQL');
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, total numeric);
    INSERT INTO customers VALUES (1, 'a'), (2, 'b');
    INSERT INTO orders VALUES (1, 1, 500), (2, 1, 5), (3, 2, 20);
    SQL

my $files = PostgreSQL::Test::Utils::tempdir();
append_to_file( "$files/prices.csv", "id,price\n9007199254740993,3.7\n" );

sub examples {
    my ($file) = @_;
    my $uri = $rig->source->uri;
    return
      map { s{\w+://reader:secret\@db1/shop}{$uri}rx =~ s{/srv/data}{$files}grx }
      slurp_file($file) =~ /^```sql\n(.*?)^```/gmsx;
}

$node->safe_psql( 'postgres', 'CREATE DATABASE readme; CREATE ROLE etl' );
my ($shown) = slurp_file('README.md') =~ /^```\n```\n(.*?)^```/msx;
my $printed = $node->safe_psql( 'readme', join q{}, '\pset format aligned \pset tuples_only off',
    "\n", examples('README.md') );
like( $printed =~ s/[ ]+$//gmrx,
    qr/\Q$shown\E[(]2\srows/x, 'the README shows what its example prints' );

$node->append_conf( 'postgresql.conf',
    "cron.database_name = '$database'\ncron.launch_active_jobs = off\nshared_preload_libraries = '"
      . join( q{,}, grep { $has{$_} } qw(citus pg_cron) )
      . q{'} );
$node->restart;
$rig->source->sql('CREATE TABLE audit_log (entry text)');

my @PAGES = qw(sources modes shaping groups schema-changes scheduling monitoring reference scaling);
is_deeply(
    [ sort @PAGES ],
    [ map { m{docs/([\w-]+)}x } grep { examples($_) } glob 'docs/*.md' ],
    'every page with an example is run'
);
for my $page (@PAGES) {
    for my $example ( examples("docs/$page.md") ) {
      SKIP: {
            my ($missing) = grep { !$has{$_} && $example =~ $NEEDS{$_} } sort keys %NEEDS;
            skip "$missing is not installed for this PostgreSQL", 1 if $missing;
            $rig->attempt($example);
            unlike( $rig->messages, qr/ERROR/x,
                "$page: " . substr( $example, 0, 50 ) =~ tr/\n/ /r );
        }
    }
}
$rig->sql('SELECT sync_run(job) FROM sync_jobs');
is( $rig->rows( 'dw.big_orders', 'id' ) . q{ } . $rig->rows( 'sync_runs', 'DISTINCT status' ),
    '1 succeeded', 'the jobs that they define run' );
is( $rig->rows('dw.prices'), '9007199254740993|3.7', 'the recipe for files is exact' );

done_testing();
