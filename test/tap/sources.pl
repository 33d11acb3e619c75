# Replacing, moving and dropping a source.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader literal source_sql);
use Source;
use Test::More;

sub new_password {
    my ($rig) = @_;
    return if $rig->reader eq 'fdw';
    my $source = $rig->source;
    my $schema = 'acme_' . $rig->database;
    $source->sql( <<~"SQL" );
        CREATE SCHEMA $schema;
        CREATE TABLE t (id int PRIMARY KEY);
        CREATE TABLE $schema.t (id int PRIMARY KEY); INSERT INTO $schema.t VALUES (1), (2);
        SQL
    $source->sql( "GRANT SELECT ON $schema.* TO reader_" . $rig->database . q{@'127.0.0.1'} )
      if $source->is_mysql;
    $rig->sql( q{SELECT sync_add_source('acme', }
          . literal( $source->uri )
          . ", remote_schema => '$schema'); SELECT sync_add_tables('acme', 'dw'); SELECT sync_run('acme')"
    );
    $rig->sql( source_sql( 'acme', $source->uri ) );
    return $rig->is( $rig->run('acme') . $rig->rows('dw.t'),
        '+0 ~0 -01 2', 'a replaced source keeps its remote_schema' );
}
each_reader( \&new_password );

my ( $rig, $other ) = map { Rig->new } 1 .. 2;
$rig->source->sql('CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (9000)');
$other->source->sql('CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)');
$rig->sql( source_sql( 'shop', $rig->source->uri ) . <<~'SQL' );
    ; CREATE SCHEMA workshop; CREATE TABLE workshop.orders (id int);
    SELECT sync_create_job('unrelated', target => 'unrelated', query => 'SELECT * FROM workshop.orders');
    SQL
$rig->attempt(q{SELECT sync_drop_source('shop')});
is( $rig->messages, q{}, 'a query on a schema of a similar name does not hold a source' );

$rig->sql( source_sql( 'shop', $rig->source->uri ) . <<~'SQL' );
    ; CREATE VIEW shown AS TABLE shop.orders;
    SELECT sync_create_job('viewed', 'shown', 'viewed', 'append', key => 'id', cursor => 'id'); SELECT sync_run('viewed');
    SELECT sync_create_job('pathed', target => 'pathed', mode => 'append', key => 'id', cursor => 'id',
      query => 'SELECT * FROM "shop" . orders'); SELECT sync_run('pathed');
    SQL
$rig->fails(
    q{SELECT sync_drop_source('shop')},
    [ '2BP01', 'is used by job' ],
    'a job on a view over it does'
);
$rig->sql( source_sql( 'shop', $other->source->uri ) );
is( $rig->run($_), '+1 ~0 -0', "$_ starts over when its source is pointed elsewhere" )
  for qw(viewed pathed);
$rig->source->sql('INSERT INTO orders VALUES (-5000)');
$rig->sql( q{ALTER SERVER shop OPTIONS (SET dbname '} . $rig->database . q{')} );
is( $rig->run('viewed'), '+1 ~0 -0', 'also when that is done with ALTER SERVER' );

$rig->sql( <<~'SQL' );
    CREATE FUNCTION orders() RETURNS SETOF shop.orders LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE shop.orders; END';
    SELECT sync_create_job('called', target => 'called', query => 'SELECT * FROM orders()');
    SQL
$rig->source->sql('ALTER TABLE orders ENABLE ROW LEVEL SECURITY');
$rig->run_fails(
    $_,
    [ '42501', 'row-level security' ],
    "row security at the source is an error for $_ too"
) for qw(viewed pathed);
$rig->fails(
    q{BEGIN; SELECT count(*) FROM shop.orders; SELECT sync_run('called')},
    [ '42501', 'row-level security' ],
    'and behind a function, even if the caller has read the table before'
);

done_testing();
