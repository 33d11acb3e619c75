# Partitioned targets, with local and postgres_fdw partitions.

use strict;
use warnings FATAL => 'all';

use Rig qw(start_node);
use Source;
use Test::More;
use Twin qw(agrees_in_every_mode);

my $rig = Rig->new;
agrees_in_every_mode(
    $rig, 'parted',
    create => sub {
        my (%table) = @_;
        $rig->sql( "CREATE TABLE $table{name} ($table{columns}"
              . ( $table{key} ? ", PRIMARY KEY ($table{key})" : q{} )
              . <<~"SQL" );
            ) PARTITION BY RANGE (id);
            CREATE TABLE $table{name}_low PARTITION OF $table{name} FOR VALUES FROM (0) TO (10);
            CREATE TABLE $table{name}_high PARTITION OF $table{name} DEFAULT;
            SQL
    }
);
$rig->has( $rig->last_run( 'parted_mirror', 'strategy' ),
    ['new transactions'], 'local partitions allow the shortcut' );

my $node = start_node('shard');
my $shard = Source->postgres( $node, 'shard' );
$rig->sql( <<~"SQL" );
    CREATE SERVER shard FOREIGN DATA WRAPPER postgres_fdw
      OPTIONS (host '${\ $node->host }', port '${\ $node->port }', dbname 'shard');
    CREATE USER MAPPING FOR CURRENT_USER SERVER shard;
    SQL
agrees_in_every_mode(
    $rig,
    'sharded',
    create => sub {
        my (%table) = @_;
        $shard->sql("CREATE TABLE $table{name}_far ($table{columns})");
        $rig->sql( <<~"SQL" );
            CREATE TABLE $table{name} ($table{columns}) PARTITION BY LIST ((region % 2));
            CREATE TABLE $table{name}_near PARTITION OF $table{name} FOR VALUES IN (0);
            CREATE FOREIGN TABLE $table{name}_far PARTITION OF $table{name} FOR VALUES IN (1) SERVER shard;
            SQL
    },
    add_column => sub { my ($name) = @_; $shard->sql("ALTER TABLE ${name}_far ADD added int") }
);
my $FAR = 'SELECT id FROM sharded_mirror_far ORDER BY id';
is(
    $shard->sql($FAR),
    $rig->source->sql('SELECT id FROM t WHERE region = 1 ORDER BY id'),
    'rows move to and from the other server'
);
$rig->has(
    $rig->last_run( 'sharded_mirror', 'strategy' ),
    ['the target is not an ordinary table'],
    'a foreign partition turns the shortcut off'
);

my $before = $shard->sql($FAR);
$rig->source->sql('DELETE FROM t');
$rig->alter( 'sharded_mirror', after_sql => 'SELECT 1 / 0' );
$rig->run_fails( 'sharded_mirror', ['22012'], 'a run fails after its writes' );
is( $shard->sql($FAR), $before, 'and changes nothing on the other server' );

done_testing();
