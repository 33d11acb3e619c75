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
}

done_testing();
