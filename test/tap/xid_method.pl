# The xid method is used when it is safe, and only then.

use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Rig qw(start_node);
use Test::More;

my $node = start_node( 'origin', 'autovacuum = off' );
my $rig = Rig->new( source_node => $node );
my $source = $rig->source;

sub is_exact {
    my ( $table, $strategy, $name ) = @_;
    $rig->run($table);
    my $content = "SELECT count(*), md5(string_agg(w::text, ',' ORDER BY w::text)) FROM $table w";
    is( $rig->sql($content), $source->sql($content), "$name: the target is exact" );
    return $rig->has( $rig->last_run( $table, 'strategy' ), [$strategy], "$name: $strategy" );
}

my $BY_XID = 'new transactions';

sub fresh {
    my ( $table, $columns, $values, %options ) = @_;
    $source->sql(
        "CREATE TABLE $table ($columns); INSERT INTO $table SELECT $values FROM generate_series(1, 3000) n"
    );
    $rig->job( $table, %options );
    $rig->run($table);
    return;
}

my %keys = (
    int => 'n',
    text => q{'é' || n},
    uuid => 'md5(n::text)::uuid',
    numeric => 'n / 7.0',
    timestamptz => q{now() + n * interval '1s'},
    inet => q{inet '10.0.0.0' + n},
);
for my $type ( sort keys %keys ) {
    fresh(
        "k_$type",
        "k $type, n int, v text, PRIMARY KEY (k, n)",
        "$keys{$type}, n, repeat('x', 200)"
    );
    my $all = $rig->last_run( "k_$type", 'bytes_read' );
    $source->sql(
        "DELETE FROM k_$type WHERE n % 1000 = 1; UPDATE k_$type SET n = -n WHERE n = 5; UPDATE k_$type SET v = '' WHERE n = 6"
    );
    is_exact( "k_$type", $BY_XID, "deletes with a $type key" );
    cmp_ok(
        $rig->last_run( "k_$type", 'bytes_read' ),
        '<',
        $all / ( $type eq 'inet' ? 4 : 50 ),
        "$type: few bytes are read"
    );
}

my %integers = (
    negative => 'n - 2000',
    highest => '9223372036854775807 - n',
    lowest => '-9223372036854775807 + n',
    sparse => 'n::int8 * n * n',
);
for my $kind ( sort keys %integers ) {
    fresh( $kind, 'id int8 PRIMARY KEY, n int', "$integers{$kind}, n" );
    my $all = $rig->last_run( $kind, 'bytes_read' );
    $source->sql("DELETE FROM $kind WHERE n IN (1, 2, 1999, 3000); INSERT INTO $kind VALUES (100000, 0), (-100000, 0)");
    is_exact( $kind, $BY_XID, "deletes among $kind integer keys" );
    cmp_ok( $rig->last_run( $kind, 'bytes_read' ), '<', $all / 4, "$kind: few keys are read" );
}

fresh( 'mass', 'id int PRIMARY KEY, v int', 'generate_series(n * 6, n * 6 + 5), 0' );
$source->sql('DELETE FROM mass WHERE id % 1000 = 0; UPDATE mass SET v = 1; INSERT INTO mass SELECT -generate_series(1, 18)');
is( $rig->run('mass'), '+18 ~17982 -18', 'many changed rows are written in parts' );
is_exact( 'mass', $BY_XID, 'and the next run builds on that' );
$rig->sql('CREATE TABLE narrower (id int PRIMARY KEY, day int, v int)');
fresh( 'narrower', 'id int, day int, v int, PRIMARY KEY (id, day)', 'generate_series(n * 2, n * 2 + 1), 0, 0' );
$source->sql('UPDATE narrower SET v = 1, day = (id = 2)::int');
is( $rig->run('narrower'), '+1 ~5999 -1', 'but not if an absent row can be in the way' );

fresh( 't', 'id int PRIMARY KEY, v int', 'n, 0' );
is_exact( 't', $BY_XID, 'no change' );
is( $rig->last_run( 't', 'rows_read' ), 0, 'and no row is read' );
my $slow = $source->hold('BEGIN; SAVEPOINT s; UPDATE t SET v = 1 WHERE id = 1; RELEASE s');
$source->sql('UPDATE t SET v = 2 WHERE id = 2');
$rig->run('t');
$slow->('COMMIT');
$source->sql('VACUUM FREEZE t');
is_exact( 't', $BY_XID, 'a late commit of a subtransaction, frozen since' );

$slow = $source->hold('BEGIN; UPDATE t SET v = 3 WHERE id = 1; SAVEPOINT s; UPDATE t SET v = 3 WHERE id = 2');
$source->sql('UPDATE t SET v = 3 WHERE id > 2000');
$rig->run('t');
my $quick = $source->hold('BEGIN; SAVEPOINT s; UPDATE t SET v = 4 WHERE id = 3');
$source->sql('UPDATE t SET v = 4 WHERE id = 4');
is_exact( 't', $BY_XID, 'while a transaction stays open' );
is( $rig->last_run( 't', 'rows_read' ), 1, 'the rows of earlier runs are not read again' );
$quick->('COMMIT');
is_exact( 't', $BY_XID, 'a later one commits' );
$slow->('COMMIT');
is_exact( 't', $BY_XID, 'and then that one' );

my $writer = $source->in_background(
    join q{},
    map {
        "BEGIN; DELETE FROM t WHERE id = $_; INSERT INTO t VALUES (-$_); UPDATE t SET v = $_ WHERE id = $_ + 900; COMMIT;\n"
    } 10 .. 2000
);
is(
    $rig->sql( q{SELECT FROM sync_run('t'); SELECT count(*) FROM t;} x 15 ) =~ s/\s//grx,
    '3000' x 15,
    'each run is consistent while a writer works'
);
$writer->();
is_exact( 't', $BY_XID, 'after the writer' );

my $OTHERS = 'someone else changed the target';
for my $sql (
    'UPDATE t SET v = -1 WHERE id = 1',
    'DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (0)',
    'ALTER TABLE t DROP v, ADD v int',
    q{BEGIN; SELECT sync_run('t'); UPDATE t SET v = -1 WHERE id = 1; COMMIT}
  )
{
    $source->sql('UPDATE t SET v = v + 1 WHERE id = 1');
    $rig->sql($sql);
    is_exact( 't', $OTHERS, $sql );
}
my $late = $rig->hold('BEGIN; UPDATE t SET v = -1 WHERE id = 3');
$source->sql('UPDATE t SET v = v + 1 WHERE id = 1');
$rig->run('t');
$late->('COMMIT');
is_exact( 't', $OTHERS, 'a write to the target that commits after the run' );
$rig->alter( 't',
    after_sql =>
      q{UPDATE t SET v = -1 WHERE id = 1 AND current_setting('test.spoil', true) = 'on'} );
is_exact( 't', 'no earlier run of this definition', 'an altered job' );
$rig->sql(q{SET test.spoil = on; SELECT sync_run('t')});
is_exact( 't', $OTHERS, 'a write by after_sql' );

$source->sql(
    'CREATE TABLE other (id int PRIMARY KEY, v int); INSERT INTO other SELECT id, 5 FROM t');
$rig->run('t');
$source->sql('ALTER TABLE t RENAME TO old; ALTER TABLE other RENAME TO t');
is_exact( 't', 'rewritten or replaced', 'a swapped table' );
$source->sql('ALTER TABLE t DROP v, ADD v int DEFAULT 9');
is_exact( 't', 'columns or enums changed', 'a replaced column' );

$source->sql(q{CREATE TYPE mood AS ENUM ('sad')});
fresh( 'moods', 'id int PRIMARY KEY, e mood', q{n, 'sad'} );
$source->sql(q{ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'});
is_exact( 'moods', 'columns or enums changed', 'a renamed enum label' );
fresh( 'refs', 'id int PRIMARY KEY, r regclass', q{n, 'old'} );
$source->sql('ALTER TABLE old RENAME TO older');
is_exact( 'refs', 'can change without a write', 'a regclass' );
fresh( 'filtered', 'id int PRIMARY KEY', 'n', filter => 'id > 0' );
is_exact( 'filtered', 'a query or filter', 'a filter' );
fresh( 'unkeyed', 'id int', 'n', key => 'id' );
is_exact( 'unkeyed', 'does not enforce the key', 'a key that is only declared' );
fresh( 'triggered', 'id int PRIMARY KEY', 'n' );
$rig->sql(
    'CREATE TRIGGER quiet BEFORE UPDATE ON triggered FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()'
);
is_exact( 'triggered', 'the target has triggers', 'a trigger' );
$source->sql('CREATE VIEW shown AS TABLE t');
$rig->job( 'shown', key => 'id' );
$rig->run('shown');
is_exact( 'shown', 'not an ordinary table', 'a view' );

SKIP: {
    skip 'virtual columns need PostgreSQL 18', 2
      if $source->sql('SHOW server_version_num') < 180_000;
    fresh( 'computed', 'id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) VIRTUAL', 'n' );
    $source->sql('ALTER TABLE computed ALTER twice SET EXPRESSION AS (id * 3)');
    is_exact( 'computed', 'a virtual column', 'a changed expression' );
}
fresh( 'inherited', 'id int PRIMARY KEY', 'n' );
$rig->sql('CREATE TABLE heir () INHERITS (inherited)');
is_exact( 'inherited', 'the target is not an ordinary table', 'a target with heirs' );
fresh( 'declared', 'id int PRIMARY KEY, v int', 'n, n' );
$rig->sql(
    q{CREATE FOREIGN TABLE by_hand (id int, v int) SERVER src OPTIONS (table_name 'declared')});
$rig->job( 'by_hand', source => 'by_hand', target => 'by_hand_copy' );
$rig->run('by_hand');
$rig->sql(q{ALTER FOREIGN TABLE by_hand DROP v});
$rig->run('by_hand');
$rig->has(
    $rig->last_run( 'by_hand', 'strategy' ),
    ['the columns that are read changed'],
    'a changed declaration'
);

$source->sql(<<~'SQL');
    CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (100);
    CREATE TABLE high (id int PRIMARY KEY);
    INSERT INTO parted VALUES (1), (2);
    INSERT INTO high VALUES (100);
    SQL
$rig->job('parted');
$rig->run('parted');
$source->sql('UPDATE parted SET id = 3 WHERE id = 1');
is_exact( 'parted', $BY_XID, 'a partitioned table' );
$source->sql('ALTER TABLE parted ATTACH PARTITION high DEFAULT');
is_exact( 'parted', $BY_XID, 'an attached partition with old rows' );
is( $rig->last_run( 'parted', 'rows_read' ), 1, 'only its rows are read' );
$source->sql( <<~'SQL' );
    CREATE TABLE middle PARTITION OF parted FOR VALUES FROM (200) TO (300) PARTITION BY RANGE (id);
    CREATE TABLE spare (id int PRIMARY KEY); INSERT INTO spare VALUES (200)
    SQL
is_exact( 'parted', $BY_XID, 'an empty partition' );
$source->sql('ALTER TABLE middle ATTACH PARTITION spare DEFAULT; DELETE FROM parted WHERE id = 2');
is_exact( 'parted', $BY_XID, 'a partition of a partition, whose old row offsets a delete' );
$source->sql('DROP TABLE spare');
is_exact( 'parted', 'rewritten or replaced', 'a dropped partition' );

$source->sql(<<~'SQL');
    CREATE TABLE sliced (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
    CREATE TABLE slice PARTITION OF sliced DEFAULT;
    INSERT INTO sliced VALUES (1, 1);
    SQL
$rig->sql( 'CREATE TABLE sliced (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);'
      . 'CREATE TABLE slice PARTITION OF sliced DEFAULT' );
$rig->job('sliced');
$rig->run('sliced');
my $REFILL =
    'ALTER TABLE sliced DETACH PARTITION slice; ALTER TABLE slice DROP v, ADD v int DEFAULT %d;'
  . 'ALTER TABLE sliced ATTACH PARTITION slice DEFAULT';
$source->sql( sprintf $REFILL, 7 );
is_exact( 'sliced', 'rewritten or replaced', 'a partition that was altered while detached' );
$rig->sql( sprintf $REFILL, 8 );
is_exact( 'sliced', $OTHERS, 'the same in the target' );
$rig->sql('CREATE TABLE next_slice PARTITION OF sliced FOR VALUES FROM (100) TO (200)');
is_exact( 'sliced', $BY_XID, 'an empty partition in the target' );
$rig->sql( 'CREATE TABLE stray (LIKE sliced); INSERT INTO stray VALUES (200);'
      . 'ALTER TABLE sliced ATTACH PARTITION stray FOR VALUES FROM (200) TO (300)' );
is_exact( 'sliced', $OTHERS, 'one with a row' );

$source->sql(
    q{CREATE TABLE labelled (id int PRIMARY KEY, e text); INSERT INTO labelled VALUES (1, 'a')});
$rig->sql(
    q{CREATE TYPE label AS ENUM ('a', 'b'); CREATE TABLE labelled (id int PRIMARY KEY, e label)});
$rig->job('labelled');
$rig->run('labelled');
$rig->sql(q{ALTER TYPE label RENAME VALUE 'a' TO 'c'; ALTER TYPE label RENAME VALUE 'b' TO 'a'});
is_exact( 'labelled', $OTHERS, 'an enum label that is renamed in the warehouse' );

fresh( 'miscounted', 'id int PRIMARY KEY', 'n' );
$source->sql('INSERT INTO miscounted VALUES (0)');
my $past_insert = $source->sql('SELECT txid_current()');
$rig->sql(
        q{UPDATE tablesync.position SET horizon = horizon || jsonb_build_object('oldest_running', '}
      . $past_insert
      . q{') WHERE job = 'miscounted'} );
is_exact( 'miscounted', 'row count cannot be explained', 'a row that the ids have missed' );

my $database = $rig->database;
$node->safe_psql( 'postgres', "CREATE DATABASE snap TEMPLATE $database" );
$source->sql('UPDATE t SET v = -7 WHERE id = 1; DELETE FROM t WHERE id = 2');
$rig->run('t');
my $oid = $source->sql('SELECT oid FROM pg_database WHERE datname = current_database()');
$node->safe_psql( 'postgres',
    "DROP DATABASE $database (FORCE); CREATE DATABASE $database TEMPLATE snap OID $oid" );
is_exact( 't', 'has restarted', 'a database that is made again from a copy' );

# Greenplum has this catalog, and transaction ids for each segment.
my $SEGMENTS = 'SET allow_system_table_mods = on; %s TABLE pg_catalog.gp_segment_configuration %s';
$source->sql( sprintf $SEGMENTS, 'CREATE', '(dbid int)' );
is_exact( 't', 'may be distributed', 'a source that is not plain PostgreSQL' );
$source->sql( sprintf $SEGMENTS, 'DROP', q{} );

$source->sql(q{CREATE ROLE narrow LOGIN PASSWORD 'secret'; GRANT SELECT (id, v) ON t TO narrow});
$rig->sql(q{ALTER USER MAPPING FOR CURRENT_USER SERVER src OPTIONS (SET user 'narrow')});
is_exact( 't', 'only column privileges', 'a login with column grants' );
$rig->sql(q{ALTER USER MAPPING FOR CURRENT_USER SERVER src OPTIONS (SET user 'reader')});
$rig->run('t');

$rig->sql(
    q{UPDATE tablesync.position SET horizon = horizon || jsonb_build_object('oldest_running', (-(2^31)::bigint)::text)}
);
is_exact( 't', 'too far', 'two billion transactions later' );

$rig->sql(q{UPDATE tablesync.position SET horizon = horizon || '{"next": "999999999"}'});
is_exact( 't', 'too far', 'ids that went backwards' );

my $crashed = $source->sql('SELECT pg_postmaster_start_time()');
kill KILL => $source->sql(q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'});
$node->wait_for_log(qr/redo\sdone.*ready\sto\saccept/sx);
is( $source->sql('SELECT pg_postmaster_start_time()'),
    $crashed, 'crash recovery keeps the start time' );
is_exact( 't', 'has restarted', 'crash recovery' );

$node->backup('older');
$source->sql('UPDATE t SET v = 10 WHERE id = 1');
$rig->run('t');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup( $node, 'older', has_streaming => 1 );
$standby->append_conf( 'postgresql.conf', q{listen_addresses = '127.0.0.1'} );
$standby->start;
$node->wait_for_catchup($standby);
$rig->sql( q{ALTER SERVER src OPTIONS (SET port '} . $standby->port . q{')} );
$rig->run('t');
$source->sql('UPDATE t SET v = 11 WHERE id = 1; DELETE FROM t WHERE id = 2');
$node->wait_for_catchup($standby);
is_exact( 't', $BY_XID, 'a standby' );
$standby->stop;

my $restored = PostgreSQL::Test::Cluster->new('restored');
$restored->init_from_backup( $node, 'older' );
$restored->start;
$restored->safe_psql( 'postgres', 'SELECT txid_current();' x 20 );
$rig->sql( q{ALTER SERVER src OPTIONS (SET port '} . $restored->port . q{')} );
$rig->run('t');
is( $rig->rows( 't WHERE id IN (1, 2)', 'v' ),
    '9 9', 'a source restored from an older backup is followed back' );
$rig->sql( q{ALTER SERVER src OPTIONS (SET port '} . $node->port . q{')} );

$node->stop;
system_or_bail( 'pg_resetwal', '--epoch', 1, $node->data_dir );
$node->start;
$rig->run('t');
$source->sql('UPDATE t SET v = 12 WHERE id = 1');
cmp_ok( $source->sql('SELECT txid_current()'),
    '>', 2**32, 'the source is past its first wraparound' );
is_exact( 't', $BY_XID, 'the second epoch' );
is( $rig->last_run( 't', 'rows_read' ), 1, 'and only the changed row is read' );

done_testing();
