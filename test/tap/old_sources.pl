# Sources that run an older PostgreSQL than the warehouse can.

use strict;
use warnings FATAL => 'all';

use Logged;
use PostgreSQL::Test::Cluster;
use Rig qw(literal source_sql);
use Source;
use Test::More;

my @installs = split q{ }, $ENV{TABLESYNC_OLD_SOURCES} // q{};
plan skip_all => 'TABLESYNC_OLD_SOURCES names no PostgreSQL older than 15' if !@installs;

my $logged = Logged->new;
$logged->loaded('t');

# The database has the name of the one whose log is read, so that it can take its place.
sub start_source {
    my ( $name, $install ) = @_;
    my $node = PostgreSQL::Test::Cluster->new( $name, install_path => $install );
    $node->init( extra => [qw(--encoding UTF8 --locale C --auth-host md5)], allows_streaming => 1 );
    $node->append_conf( 'postgresql.conf', q{listen_addresses = '127.0.0.1'} );
    $node->start;
    my $source = Source->postgres( $node, $logged->database );
    $source->sql( <<~'SQL' );
        CREATE ROLE reader LOGIN REPLICATION PASSWORD 'secret';
        ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
        CREATE TABLE t (id int PRIMARY KEY, v varchar(20)); INSERT INTO t VALUES (1, 'old')
        SQL
    return ( $source, $node->pg_version->major );
}

sub too_old {
    my ($source) = @_;
    my $rig = Rig->new;
    $rig->fails( source_sql( 'old', $source->uri ), [ '0A000', 'older than PostgreSQL 11', 'postgres_fdw' ], 'it is refused' );
    $rig->sql( <<~"SQL" );
        CREATE SERVER by_hand FOREIGN DATA WRAPPER postgres_fdw
          OPTIONS (host '127.0.0.1', port '@{[ $source->port ]}', dbname '@{[ $logged->database ]}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER by_hand OPTIONS (user 'reader', password 'secret');
        CREATE FOREIGN TABLE remote (id int, v text) SERVER by_hand OPTIONS (table_name 't')
        SQL
    $rig->job( 'queried', query => 'SELECT * FROM remote', key => 'id' );
    return $rig->is( $rig->run('queried'), '+1 ~0 -0', 'and the way that the hint names works' );
}

sub tables_follow {
    my ( $source, $version ) = @_;
    $source->sql( <<~'SQL' );
        CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE typed (id int PRIMARY KEY, f float8, r real, n numeric, at timestamptz, i interval,
          j jsonb, b bytea, a int[], m mood);
        CREATE INDEX ON typed (at); COMMENT ON TABLE typed IS 'told';
        INSERT INTO typed SELECT n, 0.1::float8 + 0.2, 1.2345679, 1.50, '2024-02-29 12:00:00.000001+05', '-1 day +2 hours',
          '{"a": 1.0}', '\x005c', '{1,NULL}', 'glad' FROM generate_series(1, 5) n;
        CREATE TABLE parted (id int PRIMARY KEY, f float8) PARTITION BY HASH (id);
        CREATE TABLE even PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE keyless (id int, f float8);
        INSERT INTO parted SELECT id, f FROM typed; INSERT INTO keyless SELECT id, f FROM typed
        SQL
    my $rig = Rig->new( source => $source );
    $rig->sql(q{SELECT sync_add_tables('src', 'dw', except_tables => 't', indexes => 'all')});
    $rig->job( 'wrapped', source => 'src.typed', transport => 'fdw', job_group => 'src' );
    $rig->is( $rig->run('src'), '+20 ~0 -0', 'tables are loaded' );
    $rig->is(
        $rig->rows( "$_ WHERE id = 1", 'f, r, n, at, i, j, b, a, m' ),
        '0.30000000000000004|1.2345679|1.50|2024-02-29 07:00:00.000001+00|-1 days +02:00:00|{"a": 1.0}|\x005c|{1,NULL}|glad',
        "with exact values in $_"
    ) for qw(dw.typed wrapped);
    $rig->is( $rig->rows( q{pg_index WHERE indrelid = 'dw.typed'::regclass}, 'count(*), obj_description(min(indrelid))' ),
        '2|told', 'and with indexes and comments' );

    $source->sql("UPDATE $_ SET f = 0.3 WHERE id = 1; DELETE FROM $_ WHERE id = 2") for qw(typed parted keyless);
    $rig->is( $rig->run('src'), '+1 ~3 -5', 'changes arrive' );
    $rig->has(
        $rig->last_run( "src.$_", 'strategy' ),
        [ $version < 12 ? 'older than PostgreSQL 12' : 'new transactions' ],
        "$_ is read as the manual says"
    ) for qw(typed parted);
    $source->sql('ALTER TABLE parted RENAME f TO g; ALTER TABLE parted ADD h int DEFAULT 7');
    $rig->run('src');
    $rig->is( $rig->rows( 'dw.parted WHERE id = 1' ), '1|0.3|7', 'the schema is followed' );
    return $rig->is( $rig->run( 'src', recheck => 'true' ), '+0 ~0 -0', 'and a comparison finds nothing' );
}

sub has_no_log {
    my ($source) = @_;
    $logged->fails( q{SELECT sync_add_source('old', } . literal( $source->uri ) . q{, capture => 'log')},
        [ '55000', 'PostgreSQL 15 or later' ], 'capture is refused' );
    $logged->sql( q{ALTER SERVER src OPTIONS (SET port '} . $source->port . q{')} );
    $logged->run('t');
    return $logged->is(
        $logged->rows('t') . q{ } . $logged->method('t'),
        '1|old the source is older than PostgreSQL 15',
        'and a source that has it does without'
    );
}

for my $number ( keys @installs ) {
    my ( $source, $version ) = start_source( "old$number", $installs[$number] );
    note "PostgreSQL $version";
    if ( $version < 11 ) { too_old($source); next }
    tables_follow( $source, $version );
    has_no_log($source);
}
done_testing();
