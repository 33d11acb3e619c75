# An update from each installed version gives the objects of a fresh install.

use strict;
use warnings FATAL => 'all';

use Extension qw(objects_sql);
use Rig qw(start_node);
use Test::More;

my $node = start_node('current');

sub objects_after {
    my ( $database, $sql ) = @_;
    $node->safe_psql( 'postgres', "CREATE DATABASE $database" );
    return $node->safe_psql( $database, "$sql;" . objects_sql() );
}

my $fresh = objects_after( 'fresh', 'CREATE EXTENSION pg_tablesync' );
my @versions = split /\n/x,
  $node->safe_psql( 'postgres',
    q{SELECT version FROM pg_available_extension_versions WHERE name = 'pg_tablesync'} );
for my $version (@versions) {
    is(
        objects_after(
            'from_' . $version =~ tr/./_/r,
            "CREATE EXTENSION pg_tablesync VERSION '$version'; ALTER EXTENSION pg_tablesync UPDATE"
        ),
        $fresh,
        "an update from $version gives the objects of a fresh install"
    );
}
isnt( objects_after( 'altered', 'CREATE EXTENSION pg_tablesync; DROP INDEX tablesync.run_history' ),
    $fresh, 'and the comparison notices a missing index' );

done_testing();
