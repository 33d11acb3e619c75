# Sources of other wrappers: SQLite and a spreadsheet through ogr_fdw, and CSV through file_fdw.

use strict;
use warnings FATAL => 'all';

use IPC::Cmd qw(can_run);
use PostgreSQL::Test::Utils qw(append_to_file system_or_bail);
use Rig qw(has_extension);
use Test::More;

my $rig = Rig->new;
my $directory = PostgreSQL::Test::Utils::tempdir();

# Each state of the source, as CSV.
my @STATES = (
    qq{1,Zoë,1.5,2026-01-01\n2,"a, ""b""",,2026-01-02\n3,gone,-0.1,2026-01-03\n},
    qq{1,Zoë,2.25,2026-02-01\n2,"a, ""b""",,2026-01-02\n4,new,1000000,2026-02-02\n},
);
my %JOBS = (
    mirror => ['+3 ~0 -0+1 ~1 -1+0 ~0 -0'],
    full => ['+3 ~0 -0+3 ~0 -3+3 ~0 -3'],
    append => ['+3 ~0 -0+1 ~0 -0+0 ~0 -0'],
    upsert => [ '+3 ~0 -0+1 ~1 -0+0 ~0 -0', cursor => 'day' ],
    history => ['+3 ~0 -0+1 ~1 -1+0 ~0 -0'],
);

sub write_csv {
    my ($state) = @_;
    unlink "$directory/items.csv";
    append_to_file( "$directory/items.csv", "id,name,price,day\n$state" );
    return;
}

# `define` makes the foreign table $kind.items, and `save` turns the CSV file into its source.
sub follows {
    my ( $kind, $define, $save ) = @_;
    my %counts;
    for my $round ( 0 .. 2 ) {
        write_csv( $STATES[ $round > 0 ] );
        $save->();
        $rig->sql("CREATE SCHEMA $kind; $define") if $round == 0;
        for my $mode ( sort keys %JOBS ) {
            my ( undef, @options ) = @{ $JOBS{$mode} };
            $rig->job(
                "${kind}_$mode",
                source => "$kind.items",
                mode => $mode,
                key => 'id',
                columns => 'id, name, price, day',
                @options
            ) if $round == 0;
            $counts{$mode} .= $rig->run("${kind}_$mode");
        }
    }
    is( $counts{$_}, $JOBS{$_}[0], "$kind: $_ writes what changed" ) for sort keys %JOBS;
    is(
        $rig->rows("${kind}_mirror"),
        '1|Zoë|2.25|2026-02-01 2|a, "b"||2026-01-02 4|new|1000000|2026-02-02',
        "$kind: the values are exact"
    );
    unlink glob "$directory/items.*";
    $rig->run_fails( "${kind}_mirror", [], "$kind: a missing file fails the run" );
    is( $rig->rows( "${kind}_mirror", 'id' ), '1 2 4', "$kind: and the target keeps its rows" );
    return;
}

follows( 'csv', <<~"SQL", sub { } );
    CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE FOREIGN TABLE csv.items (id int, name text, price numeric, day date)
      SERVER files OPTIONS (filename '$directory/items.csv', format 'csv', header 'true');
    SQL

my $PROBE = "$ENV{TESTDIR}/tablesync_probe.so";
append_to_file( "$directory/numbers.csv", "1,0.3\n2,7\n3,9\n" );
$rig->sql( <<~"SQL" );
    CREATE FUNCTION probe_forgetful_handler() RETURNS fdw_handler LANGUAGE c AS '$PROBE';
    CREATE FOREIGN DATA WRAPPER forgetful HANDLER probe_forgetful_handler;
    CREATE SERVER forgetful FOREIGN DATA WRAPPER forgetful;
    CREATE FOREIGN TABLE numbers (id int, v numeric) SERVER forgetful
      OPTIONS (filename '$directory/numbers.csv', format 'csv');
    CREATE VIEW large_numbers AS SELECT * FROM numbers WHERE v > 5;
    SQL
is( $rig->rows( 'large_numbers', 'id' ), '1 2 3', 'a wrapper can drop the condition that it took' );
my %CONDITIONS = (
    by_filter => [ source => 'numbers', filter => 'v > 5' ],
    by_view => [ source => 'large_numbers' ],
    by_query => [ query => 'SELECT * FROM numbers WHERE v > 5' ],
    by_start => [ source => 'numbers', mode => 'append', cursor => 'v', start_value => 5 ],
);
for my $job ( sort keys %CONDITIONS ) {
    $rig->job( $job, columns => 'id, v', @{ $CONDITIONS{$job} } );
    $rig->run($job);
    is( $rig->rows($job), '2|7 3|9', "$job: the condition holds all the same" );
}

$rig->sql( <<~"SQL" );
    CREATE FUNCTION probe_route_inserts(regclass, regclass) RETURNS void LANGUAGE c AS '$PROBE';
    CREATE TABLE routed (id int, v numeric); CREATE TABLE chunk (LIKE routed);
    SQL
$rig->job( 'routed', source => 'numbers' );
$rig->sql(q{SELECT probe_route_inserts('routed', 'chunk'); SELECT sync_run('routed')});
is( $rig->rows( 'routed', 'count(*)' ) . $rig->rows( 'chunk', 'count(*)' ),
    '03', q{a first load does not bypass an extension that routes the target's rows} );

SKIP: {
    skip 'ogr_fdw is not installed for this PostgreSQL', 1 if !has_extension('ogr_fdw');
    skip q{GDAL's ogr2ogr, which writes the files, is not installed}, 1 if !can_run('ogr2ogr');
    $rig->sql('CREATE EXTENSION ogr_fdw');
    for my $format (qw(SQLite XLSX)) {
        my $file = "$directory/items." . lc $format;
        follows(
            lc $format, <<~"SQL",
                CREATE SERVER $format FOREIGN DATA WRAPPER ogr_fdw OPTIONS (datasource '$file', format '$format');
                IMPORT FOREIGN SCHEMA ogr_all FROM SERVER $format INTO $format;
                SQL
            sub {
                unlink $file;
                system_or_bail(
                    'ogr2ogr', '-f', $format, $file, "$directory/items.csv",
                    qw(-oo AUTODETECT_TYPE=YES),
                    $format eq 'SQLite' ? qw(-dsco METADATA=NO) : ()
                );
            }
        );
    }
    $rig->sql(q{CREATE VIEW sheet AS SELECT id FROM xlsx.items});
    write_csv( $STATES[0] );
    system_or_bail( qw(ogr2ogr -f XLSX), "$directory/items.xlsx", "$directory/items.csv" );
    $rig->job( 'warned', source => 'sheet' );
    $rig->has(
        $rig->messages,
        [ 'WARNING', 'ogr_fdw', 'file_fdw' ],
        'a job through ogr_fdw is told the exact way'
    );
}

done_testing();
