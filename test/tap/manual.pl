# The examples of the README and the manual work, and the reference agrees with the catalog.
#
# A block marked sql runs in the warehouse, and one marked pgsql or mysql on that source. A block
# without a mark that follows at once is the end of what the example must print.

use strict;
use warnings FATAL => 'all';

use IPC::Run qw(run);
use List::Util qw(pairs);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Rig qw(eventually start_node);
use Source;
use Test::More;

my $warehouse = start_node('manual');
my $shop = start_node('shop');
my %sources =
  ( pgsql => Source->postgres( $shop, 'shop' ), mysql => Source->mysql( 'shop', 'logged-manual' ) );
$_->sql(<<~'SQL') for values %sources;
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    CREATE TABLE orders (id int PRIMARY KEY, customer_id int, total decimal(8, 2));
    INSERT INTO customers VALUES (1, 'a'), (2, 'b');
    INSERT INTO orders VALUES (1, 1, 500), (2, 1, 5), (3, 2, 20);
    SQL

# The pages make the login, and give it all that it has.
$_->safe_psql( 'postgres', 'DROP ROLE reader' ) for $warehouse, $shop;

my $files = PostgreSQL::Test::Utils::tempdir();
append_to_file( "$files/prices.csv", "id,price\n9007199254740993,3.7\n" );

my %NEEDS = ( citus => qr/create_distributed/x, pg_cron => qr/cron[.]/x );
my %has = map { $_ => 1 } split /\n/x,
  $warehouse->safe_psql( 'postgres', 'SELECT name FROM pg_available_extensions' );
my ( $database, %was_run );

sub query {
    my ($sql) = @_;
    return $warehouse->safe_psql( $database, $sql ) =~ tr/\n/ /r;
}

sub use_new_database {
    ($database) = @_;
    $warehouse->safe_psql( 'postgres', "CREATE DATABASE $database" );
    return query('CREATE EXTENSION pg_tablesync');
}

sub preload {
    my (@libraries) = @_;
    $warehouse->append_conf( 'postgresql.conf',
        q{shared_preload_libraries = '} . join( q{,}, @libraries ) . q{'} );
    return $warehouse->restart;
}

sub examples {
    my ($page) = @_;
    my $text = slurp_file($page);
    my @examples;
    while ( $text =~ /^```(sql|pgsql|mysql)\n(.*?)^```\n(?:```\n(.*?)^```)?/gmsx ) {
        push @examples, { language => $1, sql => $2, shown => $3 };
    }
    return @examples;
}

# What a reader sees in psql, without the counts of rows.
sub printed {
    my ($sql) = @_;
    my %ports = (
        'postgresql:db1' => $shop->port,
        'mysql:db1' => $sources{mysql}->port,
        'postgresql:localhost' => $warehouse->port
    );
    $sql =~ s{(\w+)://reader:secret\@(\w+)}{$1://reader:secret\@127.0.0.1:$ports{"$1:$2"}}gx;
    $sql =~ s{/srv/data}{$files}gx;
    run( [ qw(psql -Xq --pset footer=off -d), $warehouse->connstr($database) ],
        \$sql, '>&', \my $out, IPC::Run::timeout( Source::patience() ) );
    $database = ( $sql =~ /^\\c[ ](\w+)/gmx )[-1] // $database;
    return $out =~ s/[ ]+$//gmrx =~ s/\n+\z/\n/rx;
}

sub check_example {
    my ( $page, $example, $unwanted ) = @_;
    my ( $sql, $shown ) = ( $example->{sql}, $example->{shown} // q{} );
    my $name = "$page: " . substr( $sql, 0, 50 ) =~ tr/\n/ /r;
    if ( my $source = $sources{ $example->{language} } ) {
        $source->sql($sql);
        $shop->restart if $sql =~ /ALTER[ ]SYSTEM/x;
        return pass($name);
    }
    my $out;
    my $is_right = sub { $out = printed($sql); $out =~ /\Q$shown\E\z/x && $out !~ $unwanted };

    # A query that calls none of our functions may have to wait for the scheduler.
    my $may_wait = $shown && $sql =~ /\ASELECT/x && $sql !~ /sync_\w+[(]/x;
    my $passed = $may_wait ? eval { eventually( $is_right, $name ) } : $is_right->();
    return ok( $passed, $name ) || diag($out);
}

sub run_page {
    my ( $page, $unwanted ) = @_;
    $was_run{$page} = 1;
    for my $example ( examples($page) ) {
      SKIP: {
            my ($missing) = grep { !$has{$_} && $example->{sql} =~ $NEEDS{$_} } sort keys %NEEDS;
            skip "$missing is not installed for this PostgreSQL", 1 if $missing;
            check_example( $page, $example, $unwanted // qr/ERROR|WARNING|error:/x );
        }
    }
    return;
}

sub reads_by_log {
    my ($page) = @_;
    query(q{SELECT sync_run('shop'); SELECT sync_run('shop')});
    return like(
        query('SELECT strategy FROM sync_runs ORDER BY run_id DESC LIMIT 1'),
        qr/in\sthe\ssource's\slog/x,
        "$page: those grants and settings are enough to read the log"
    );
}

use_new_database('from_mysql');
run_page('docs/mysql.md');
reads_by_log('docs/mysql.md');

use_new_database('readme');
run_page('README.md');

use_new_database('from_postgresql');
run_page('docs/postgresql.md');
reads_by_log('docs/postgresql.md');

run_page('docs/upgrading.md');
is(
    query('SELECT count(*) FROM pg_foreign_server; SELECT count(*) FROM dw.orders') . q{ }
      . $sources{pgsql}->sql('SELECT count(*) FROM pg_replication_slots'),
    '0 3 0',
    'uninstalling leaves the targets, and no server or slot'
);

preload('pg_tablesync');
$database = 'postgres';
run_page('docs/tutorial.md');

# The other pages build on each other, in this order. No scheduler may run their jobs meanwhile, so
# their schedules get a warning.
$warehouse->append_conf( 'postgresql.conf',
    "cron.database_name = 'manual'\ncron.launch_active_jobs = off" );
preload( grep { $has{$_} } qw(citus pg_cron) );
use_new_database('manual');
query('CREATE ROLE etl');
$sources{pgsql}->sql('CREATE TABLE audit_log (entry text)');
run_page( "docs/$_.md", qr/ERROR|error:/x )
  for qw(sources modes bad-rows shaping groups schema-changes scheduling monitoring reference scaling
  change-capture concepts);
query('SELECT sync_run(job) FROM sync_jobs');
is( query('SELECT id FROM dw.big_orders; SELECT DISTINCT status FROM sync_runs'),
    '1 succeeded', 'the jobs that they define run' );
is( query('TABLE dw.prices'), '9007199254740993|3.7', 'the recipe for files is exact' );

is_deeply( [ grep { !$was_run{$_} && examples($_) } glob 'docs/*.md' ],
    [], 'every page with an example is run' );

my ( undef, @parts ) = split /^[#]+[ ](.*)\n/mx,
  slurp_file('docs/reference.md') . slurp_file('docs/views.md');
my %sections = map { ( lc( $_->key ) =~ tr/ /-/r, $_->value ) } pairs @parts;

# The cells of each name in a section's tables. A link that begins with "all" adds the whole of
# another section, and a link to the job options adds those that are named after it.
sub documented {
    my ($heading) = @_;
    my $text = $sections{$heading} // q{};
    my %rows = map { %{ documented($_) } } $text =~ /\[all[ ][^]]+\][(][\w.]*[#]([\w-]+)/gx;
    if ( my ($list) = $text =~ /\[job[ ]options\](.*)/sx ) {
        my $options = documented('job-options');
        $rows{$_} = $options->{$_} for $list =~ /`(\w+)`/gx;
    }
    for my $row ( pairs $text =~ /^[|][ ]`([\w.]+)`[ ][|][ ](.*)/gmx ) {
        $rows{ $row->key } = [ split /[ ][|][ ]/x, $row->value ];
    }
    return \%rows;
}

# Takes a query for the object, name and type of each argument or column.
sub check_types {
    my ( $sql, $what ) = @_;
    my %types;
    for my $line ( split /\n/x, $warehouse->safe_psql( 'readme', $sql ) ) {
        my ( $object, $name, $type ) = split /[|]/x, $line;
        $types{$object}{$name} = $type =~ s/timestamp[ ]with[ ]time[ ]zone/timestamptz/rx;
    }
    for my $object ( sort keys %types ) {
        my $rows = documented($object);
        is_deeply( { map { $_ => $rows->{$_}[0] } keys %{$rows} },
            $types{$object}, "the manual has the $what of $object, with their types" );
    }
    return;
}

my $ARGUMENTS = <<~'SQL';
    FROM pg_proc p, unnest(proargnames, coalesce(proallargtypes, proargtypes::oid[]))
        WITH ORDINALITY argument (name, type, place)
    WHERE pronamespace = 'public'::regnamespace
    SQL
check_types( "SELECT proname, name, type::regtype $ARGUMENTS", 'arguments' );
check_types( <<~'SQL', 'columns' );
    SELECT relname, attname, atttypid::regtype FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
    WHERE relnamespace = 'public'::regnamespace
    SQL

# A default of NULL stands for one that only the library knows.
$database = 'readme';
my @wrong = grep {
    my ( $function, $name, $default ) = split /[|]/x;
    ( documented($function)->{$name}[1] // q{} ) =~ tr/`//dr ne $default
} split q{ }, query(<<~"SQL");
    SELECT * FROM (
        SELECT proname, name, btrim(split_part(
            coalesce(pg_get_function_arg_default(p.oid, place::int), 'required'), '::', 1), '''') AS value
        $ARGUMENTS AND place <= pronargs) defaults
    WHERE value <> 'NULL'
    SQL
is_deeply( \@wrong, [], 'it has the defaults that the catalog has' );

is(
    join( q{ }, sort keys %{ documented('settings') } ),
    query(q{LOAD 'pg_tablesync'; SELECT name FROM pg_settings WHERE name ^@ 'tablesync.' ORDER BY 1}),
    'and every setting'
);

done_testing();
