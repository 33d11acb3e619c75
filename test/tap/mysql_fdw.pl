# Hand-made servers of mysql_fdw. release_upgrade.pl has a stored one.

use strict;
use warnings FATAL => 'all';

use Rig qw(has_extension);
use Test::More;

plan skip_all => 'mysql_fdw is not installed for this PostgreSQL' if !has_extension('mysql_fdw');

my $rig = Rig->new( reader => 'mysql' );
my $source = $rig->source;
my $database = $rig->database;
$source->sql(
    q{CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')});
$rig->sql( <<~"SQL" );
    CREATE EXTENSION mysql_fdw;
    CREATE SERVER theirs FOREIGN DATA WRAPPER mysql_fdw OPTIONS (host '127.0.0.1', port '${\ $source->port }');
    CREATE USER MAPPING FOR CURRENT_USER SERVER theirs OPTIONS (username 'reader_$database', password 'secret');
    CREATE FOREIGN TABLE declared (id int, v text) SERVER theirs OPTIONS (dbname '$database', table_name 't');
    SQL
$rig->job( 'direct', source => 'declared' );
is( $rig->run('direct') . $rig->last_run( 'direct', q{strategy ~ 'MySQL stream'} ),
    '+2 ~0 -0t', 'a hand-made table is read directly' );

for my $option ( q{character_set 'latin1'}, q{init_command 'SET @a = 1'} ) {
    $rig->fails(
        "BEGIN; ALTER SERVER theirs OPTIONS ($option); SELECT sync_run('direct')",
        [ '0A000', q{transport => 'fdw'} ],
        "a direct read is refused with $option"
    );
}

$rig->job( 'wrapped', source => 'declared', transport => 'fdw' );
$rig->has(
    $rig->messages,
    [ 'WARNING', 'reads through mysql_fdw' ],
    'reading through the wrapper gives a warning'
);
is( $rig->run('wrapped') . $rig->sql(q{SELECT verify_count FROM sync_jobs WHERE job = 'wrapped'}),
    '+2 ~0 -0t', 'and verifies counts' );

done_testing();
