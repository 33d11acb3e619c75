# A run leaves what the source held at one moment, whatever DDL ran there meanwhile.

use strict;
use warnings FATAL => 'all';

use Rig qw(each_reader eventually);
use Test::More;

my $FIVE = '1|10 2|20 3|30 4|40 5|50';

sub create {
    my ( $source, $table ) = @_;
    return $source->sql( "CREATE TABLE $table (id int PRIMARY KEY, v int);"
          . "INSERT INTO $table SELECT n, 10 * n FROM "
          . $source->series(5) );
}

# Starts a run while $ddl is not yet committed, and commits when the run waits for it.
sub run_across {
    my ( $rig, $job, $ddl ) = @_;
    my $owner = $rig->source->hold("BEGIN; $ddl");
    my $run = $rig->run_in_background($job);
    eventually( sub { $rig->source->waiting }, 'the run to wait' );
    $owner->('COMMIT');
    return $run->();
}

# The wrapper keeps its snapshot for the caller's transaction, so a new try may need a new one.
sub outcome_across {
    my ( $rig, $job, $ddl ) = @_;
    my $outcome = run_across( $rig, $job, $ddl );
    return $rig->reader eq 'fdw' && $outcome =~ /40001/x ? $rig->run($job) : $outcome;
}

sub postgres_swaps {
    my ($rig) = @_;
    my $source = $rig->source;
    my $copy = 'LOCK t; INSERT INTO t_next TABLE t;';
    my %swaps = (
        'a swap of names' => "$copy ALTER TABLE t RENAME TO t_old; ALTER TABLE t_next RENAME TO t",
        'a drop and a rename' => "$copy DROP TABLE t; ALTER TABLE t_next RENAME TO t",
        'a new table of the same name' =>
          "$copy DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t TABLE t_next",
        'a reload' => "$copy TRUNCATE t; INSERT INTO t TABLE t_next",
        'a rewrite' => 'ALTER TABLE t ALTER v TYPE int USING v + 0',
        'a move from another schema' => 'LOCK t; INSERT INTO other.t TABLE t;'
          . 'ALTER TABLE t RENAME TO t_old; ALTER TABLE other.t SET SCHEMA public',
    );
    create( $source, 't' );
    for my $mode (qw(mirror history)) {
        $rig->job( $mode, source => 'src.t', target => "t_$mode", mode => $mode );
        $rig->run($mode);
        for my $name ( sort keys %swaps ) {
            $source->sql( <<~'SQL' );
                DROP TABLE IF EXISTS t_old, t_next, other.t; CREATE SCHEMA IF NOT EXISTS other;
                CREATE TABLE t_next (id int PRIMARY KEY, v int); CREATE TABLE other.t (id int UNIQUE NOT NULL, v int);
                SQL
            $rig->is(
                outcome_across( $rig, $mode, $swaps{$name} ) . q{ }
                  . $rig->rows( "t_$mode", 'id, v' ),
                "+0 ~0 -0 $FIVE",
                "$mode is unchanged by $name"
            );
        }
    }
    return;
}

sub postgres_indirect {
    my ($rig) = @_;
    my $source = $rig->source;
    create( $source, $_ ) for qw(base hidden);
    $source->sql( <<~'SQL' );
        CREATE TABLE base_next (LIKE base);
        CREATE VIEW shown AS TABLE base;
        CREATE FUNCTION rows() RETURNS SETOF hidden LANGUAGE plpgsql STABLE AS 'BEGIN RETURN QUERY TABLE hidden; END';
        CREATE TABLE parted (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF parted DEFAULT;
        CREATE TABLE part_next (LIKE parted);
        INSERT INTO parted TABLE base;
        SQL
    $rig->job( 'shown', key => 'id' );
    $rig->job('parted');
    $rig->job( 'called', server => 'src', query => 'SELECT * FROM rows()', key => 'id' );
    my %changes = (
        shown => [
            'a view that is pointed at a new copy',
            'INSERT INTO base_next TABLE base; CREATE OR REPLACE VIEW shown AS TABLE base_next'
        ],
        parted => [
            'an exchanged partition',
            'INSERT INTO part_next TABLE part; ALTER TABLE parted DETACH PARTITION part;'
              . 'ALTER TABLE parted ATTACH PARTITION part_next DEFAULT'
        ],
        called => [
            'a table reloaded behind a function', 'TRUNCATE hidden; INSERT INTO hidden TABLE base'
        ],
    );

    for my $job ( sort keys %changes ) {
        my ( $name, $ddl ) = @{ $changes{$job} };
        $rig->run($job);
        $rig->is(
            outcome_across( $rig, $job, $ddl ) . q{ } . $rig->rows($job),
            "+0 ~0 -0 $FIVE",
            "$name keeps its rows"
        );
    }

    $source->sql(
        'CREATE TABLE priced (id int PRIMARY KEY, price int, price2 real); INSERT INTO priced VALUES (1, 10, 20)'
    );
    $rig->job( 'priced', columns => 'id, price' );
    $rig->run('priced');
    outcome_across( $rig, 'priced',
        'ALTER TABLE priced DROP price; ALTER TABLE priced RENAME price2 TO price' );
    $rig->is( $rig->rows('priced'), '1|20', 'a replaced column is read with its new type' );
    return;
}

# RENAME TABLE takes its locks in the order of names, so it waits for `t` before it has the others.
sub mysql_swaps {
    my ($rig) = @_;
    my $source = $rig->source;
    create( $source, $_ ) for qw(earlier t);
    $rig->sql(q{SELECT sync_add_tables('src', 'dw'); SELECT sync_run('src')});
    my $shadow = 'DROP TABLE IF EXISTS u_old; CREATE TABLE u_new LIKE t;'
      . 'INSERT INTO u_new SELECT * FROM t WHERE id <= 3';
    my $rest = 'INSERT INTO u_new SELECT * FROM t WHERE id > 3';
    my $swap = 'RENAME TABLE t TO u_old, u_new TO t';

    $source->sql($shadow);
    my $copier = $source->hold("BEGIN; $rest");
    my $swapper = $source->in_background($swap);
    eventually( sub { $source->waiting == 1 }, 'the swap to wait' );
    my $run = $rig->run_in_background('src.t');
    eventually( sub { $source->waiting == 2 }, 'the run to wait' );
    $copier->('COMMIT');
    $swapper->();
    $rig->is(
        $run->() . q{ } . $rig->rows('dw.t'),
        "+0 ~0 -0 $FIVE",
        'a table that is swapped while the run waits for it keeps its rows'
    );

    $source->sql($shadow);
    my $report = $rig->hold('BEGIN; LOCK dw.earlier');
    $run = $rig->run_in_background('src');
    $rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
    $swapper = $source->in_background("$rest; $swap");
    eventually( sub { $source->waiting || $source->sql(q{SHOW TABLES LIKE 'u_old'}) }, 'the swap' );
    $report->('COMMIT');
    $rig->is(
        $run->() . q{ } . $rig->rows('dw.t'),
        "+0 ~0 -0 $FIVE",
        'so does one that is swapped while the run is on an earlier table'
    );
    $swapper->();
    return;
}

sub sqlserver_swaps {
    my ($rig) = @_;
    create( $rig->source, $_ ) for qw(t t_next spare);
    $rig->job('t');
    $rig->run('t');
    my %changes = (
        'a swap of names' => 'DELETE FROM t_next; INSERT INTO t_next SELECT * FROM t;'
          . 'ALTER TABLE t RENAME TO t_old; ALTER TABLE t_next RENAME TO t',
        'a reload' => 'TRUNCATE t; INSERT INTO t SELECT * FROM spare',
    );
    $rig->is( run_across( $rig, 't', $changes{$_} ) . q{ } . $rig->rows('t'), "+0 ~0 -0 $FIVE", "a mirror is unchanged by $_" )
      for sort keys %changes;
    return;
}

each_reader(
    sub {
        my ($rig) = @_;
        $rig->never_give_way;
        return mysql_swaps($rig) if $rig->source->is_mysql;
        return sqlserver_swaps($rig) if $rig->source->is_sqlserver;
        postgres_swaps($rig);
        return postgres_indirect($rig);
    }
);

my $rig = Rig->new;
$rig->never_give_way;
create( $rig->source, $_ ) for qw(far spare);
$rig->sql( <<~'SQL' );
    SELECT sync_refresh_source('src');
    CREATE VIEW far_view AS TABLE src.far;
    CREATE TABLE near AS TABLE src.far;
    CREATE TABLE near_parts (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
    CREATE TABLE near_part PARTITION OF near_parts DEFAULT;
    INSERT INTO near_parts TABLE near;
    SELECT sync_create_job(t, t, t || '_copy', key => 'id') FROM unnest('{far_view,near,near_parts}'::text[]) t;
    SELECT sync_run(job) FROM sync_jobs;
    SQL

run_across( $rig, 'far_view', 'TRUNCATE far; INSERT INTO far TABLE spare' );
is( $rig->rows('far_view_copy'), $FIVE, 'a table reloaded under a local view keeps its rows' );

my $loader = $rig->hold('BEGIN; TRUNCATE near_part; INSERT INTO near_part TABLE near');
my $run = $rig->run_in_background('near_parts');
$rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$loader->('COMMIT');
is( $run->(), '+0 ~0 -0', 'so does a reloaded partition of a local table' );

$loader = $rig->hold('BEGIN; TRUNCATE near; INSERT INTO near TABLE near_parts');
$run =
  $rig->in_background(q{BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT sync_run('near'); COMMIT});
$rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$loader->('COMMIT');
$rig->has(
    $run->() . $rig->rows('near_copy'),
    [ '40001', 'in a new transaction', $FIVE ],
    q{a caller's older snapshot fails the run, and changes nothing}
);

$rig->job('far');
$rig->run('far');
my $report = $rig->hold('BEGIN; LOCK far');
$run = $rig->run_in_background('far');
$rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$rig->source->sql(
    'GRANT SELECT ON far TO PUBLIC; ANALYZE far; CREATE INDEX ON far (v); DELETE FROM far');
$report->('COMMIT');
is( $run->(), '+0 ~0 -0', 'GRANT, ANALYZE and CREATE INDEX cost a run no new try' );

# postgres_fdw keeps one snapshot for the caller's transaction, which may be older than the run.
my $source = $rig->source;
$source->sql( <<~'SQL' );
    CREATE TABLE parted (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
    CREATE TABLE part PARTITION OF parted FOR VALUES FROM (0) TO (4);
    CREATE TABLE rest PARTITION OF parted DEFAULT;
    INSERT INTO parted TABLE spare;
    CREATE TABLE spare_next (LIKE spare);
    CREATE FUNCTION inner_rows() RETURNS SETOF spare LANGUAGE plpgsql STABLE AS 'BEGIN RETURN QUERY TABLE public.spare; END';
    CREATE FUNCTION outer_rows() RETURNS SETOF spare LANGUAGE plpgsql STABLE AS 'BEGIN RETURN QUERY SELECT * FROM public.inner_rows(); END';
    CREATE VIEW called AS SELECT * FROM outer_rows();
    CREATE TABLE granted AS TABLE spare;
    SQL
$rig->job( $_, transport => 'fdw', key => 'id' ) for qw(parted called granted);
$rig->sql( <<~'SQL' );
    CREATE FUNCTION local_rows() RETURNS SETOF src.parted LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE src.parted; END';
    SELECT sync_create_job('hidden', target => 'hidden', key => 'id', query => 'SELECT * FROM local_rows()');
    SELECT sync_run(name) FROM unnest('{parted,called,granted,hidden}'::text[]) name;
    CREATE TABLE outcome (state text);
    CREATE PROCEDURE try(name text) LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO outcome SELECT status FROM sync_run(name);
    EXCEPTION WHEN OTHERS THEN INSERT INTO outcome VALUES (SQLSTATE); END $$;
    SQL

sub after_wrapper_began {
    my ( $ddl, @jobs ) = @_;
    my $caller = $rig->hold('TRUNCATE outcome; BEGIN; SELECT count(*) FROM src.spare');
    $source->sql("BEGIN; $ddl; COMMIT");
    $caller->( join( q{}, map { "CALL try('$_');" } @jobs ) . 'COMMIT' );
    return $rig->rows('outcome');
}
is(
    after_wrapper_began(
        'ALTER TABLE parted DETACH PARTITION part; INSERT INTO parted TABLE part; DROP TABLE part',
        qw(parted hidden)
    ),
    '40001 40001',
    q{a partition that is dropped after the wrapper's snapshot fails the run}
);
is(
    after_wrapper_began(
        <<~'SQL', 'called' ), '40001', 'so does a function that is replaced under a view' );
    INSERT INTO spare_next TABLE spare;
    CREATE OR REPLACE FUNCTION inner_rows() RETURNS SETOF spare LANGUAGE plpgsql STABLE AS 'BEGIN RETURN QUERY TABLE public.spare_next; END'
    SQL
my $UNRELATED = q{CREATE OR REPLACE FUNCTION unrelated() RETURNS int LANGUAGE sql AS 'SELECT 1'};
$source->sql($UNRELATED);
my $writer = $source->hold('BEGIN; SELECT txid_current()');
is(
    after_wrapper_began( "GRANT SELECT ON granted TO PUBLIC; $UNRELATED", qw(granted called) ),
    'succeeded succeeded',
    'a grant, or a function that nothing calls, does not'
);
$writer->('COMMIT');

$source->sql( <<~'SQL' );
    CREATE TYPE mood AS ENUM ('x', 'y'); CREATE DOMAIN felt AS mood;
    CREATE TABLE moods (id int PRIMARY KEY, m felt[]); INSERT INTO moods VALUES (1, '{x}');
    SQL
$rig->job('moods');
$rig->run('moods');
$report = $rig->hold('BEGIN; LOCK moods');
$run = $rig->run_in_background( 'moods', recheck => 'true' );
$rig->await('SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$source->sql( <<~'SQL' );
    BEGIN; ALTER TYPE mood RENAME VALUE 'x' TO 'z'; ALTER TYPE mood RENAME VALUE 'y' TO 'x';
    UPDATE moods SET m = '{x}'; COMMIT
    SQL
$report->('COMMIT');
is(
    $run->() . $rig->rows('moods'),
    '+0 ~0 -01|{x}',
    'a label is checked however deep its enum lies'
);

$source->sql(
    'REVOKE SELECT ON pg_proc FROM PUBLIC; REVOKE pg_read_all_data FROM reader; GRANT SELECT ON moods TO reader'
);
is(
    $rig->run('moods') . $rig->run('granted'),
    '+0 ~0 -0' x 2,
    'the check needs no right to pg_proc'
);

done_testing();
