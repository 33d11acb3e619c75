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
    ['new transactions'], 'local partitions allow the xid method' );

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
    'a foreign partition turns the xid method off'
);

my $before = $shard->sql($FAR);
$rig->source->sql('DELETE FROM t');
$rig->alter( 'sharded_mirror', after_sql => 'SELECT 1 / 0' );
$rig->run_fails( 'sharded_mirror', ['22012'], 'a run fails after its writes' );
is( $shard->sql($FAR), $before, 'and changes nothing on the other server' );

$rig->source->sql(
    q{CREATE TABLE p (id int PRIMARY KEY, r int, n numeric(5,2)); INSERT INTO p VALUES (1, 1, 1.5), (2, 1, 2.5)}
);
my $COLUMNS = 'id int, r int, n numeric(5,2)';
my $PERIOD = 'fromtimestamp timestamptz, totimestamp timestamptz';
$shard->sql( <<~"SQL" );
    CREATE TABLE kept_far ($COLUMNS);
    CREATE TABLE past_far ($COLUMNS, $PERIOD);
    CREATE TABLE split_far ($COLUMNS) PARTITION BY RANGE (id);
    SQL
$rig->sql( <<~"SQL" );
    CREATE TABLE kept ($COLUMNS) PARTITION BY LIST (r);
    CREATE TABLE kept_near PARTITION OF kept (UNIQUE (id)) DEFAULT;
    CREATE FOREIGN TABLE kept_far PARTITION OF kept FOR VALUES IN (9) SERVER shard;
    CREATE TABLE child (parent int REFERENCES kept_near (id) ON DELETE CASCADE);
    CREATE TABLE past ($COLUMNS, $PERIOD) PARTITION BY LIST (totimestamp);
    CREATE TABLE past_near PARTITION OF past FOR VALUES IN (NULL);
    CREATE FOREIGN TABLE past_far PARTITION OF past DEFAULT SERVER shard;
    CREATE TABLE split ($COLUMNS) PARTITION BY RANGE (id);
    CREATE FOREIGN TABLE split_far PARTITION OF split DEFAULT SERVER shard;
    SQL
$rig->fails(
    $rig->job_sql( 'split', source => 'src.p' ),
    [ '42809', 'not an ordinary table' ],
    'a far table must be an ordinary one'
);
$rig->job( 'kept', source => 'src.p', mode => 'upsert' );
$rig->job( 'past', source => 'src.p', mode => 'history' );
$rig->run($_) for qw(kept past);
$rig->sql('INSERT INTO child VALUES (1)');
$rig->source->sql('UPDATE p SET r = 2 WHERE id = 1; DELETE FROM p WHERE id = 2');
is( $rig->run('kept') . $rig->rows('child'),
    '+0 ~1 -01', 'a row that stays in its partition is updated in place' );
is(
    $rig->run('past') . $rig->rows( 'past_far', 'id, r' ),
    '+0 ~1 -11|1 2|1',
    'closed versions move to their partition'
);
$rig->source->sql('UPDATE p SET r = 9');
$rig->run_fails( 'kept', [ '23503', 'that must stay' ], 'a move does not cascade' );

$rig->source->sql('ALTER TABLE p ALTER n TYPE numeric(8,4); UPDATE p SET n = 1.2345');
$rig->run_fails(
    'past',
    [ '42804', '"n" as numeric(8,4)', 'Alter the table there' ],
    'a far column that would round is refused'
);
$shard->sql('ALTER TABLE past_far ALTER n TYPE numeric(8,4)');
is(
    $rig->run('past') . $rig->rows( 'past_near', 'n' ),
    '+0 ~1 -01.2345',
    'until it is widened there'
);

done_testing();
