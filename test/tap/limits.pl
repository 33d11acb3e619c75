# Input past a limit is refused quickly, and a server's own limits do no harm.

use strict;
use warnings FATAL => 'all';

use Rig qw(start_node);
use Source;
use Test::More;

my $node = start_node( 'limited', 'max_locks_per_transaction = 10' );
my $rig = Rig->new( warehouse => $node );
my $source = $rig->source;
$source->sql(q{CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')});
$rig->job('t');

$rig->fails( 'SELECT pg_advisory_xact_lock(n) FROM generate_series(1, 1000000) n',
    ['out of shared memory'], 'the lock table takes all spare shared memory' );
is( $rig->run('t'), '+1 ~0 -0', 'and runs go on' );

my $columns = join ', ', map { "1 AS c$_" } 1 .. 1600;
$rig->query_job( 'widest', "SELECT $columns" );
is( $rig->run('widest') . $rig->run('widest'), '+1 ~0 -0+0 ~0 -0', '1,600 columns work' );
$rig->fails(
    $rig->job_sql( 'wider', query => "SELECT $columns", constants => '{"one": "more"}' ),
    [ '54011', '1601 columns' ],
    'one more is refused'
);
$rig->fails(
    q{SELECT sync_create_job('long', target => 'long', query => 'SELECT 1' || repeat(' ', 1048576))},
    [ '54000', '1 MB' ],
    'so is a query over 1 MB'
);
$rig->fails(
    $rig->job_sql( 'x' x 128, source => 'src.t', target => 'x' ),
    [ '42622', '127' ],
    'a long job name'
);
$rig->fails(
    $rig->job_sql( 'x', source => 'src.t', target => 'x' x 64 ),
    [ '42622', '63' ],
    'and a long table name'
);

SKIP: {
    skip 'only make soak spends the memory for a row of 1 GB', 1 if !$ENV{TABLESYNC_MEMORY_SCALE};
    $rig->query_job( 'huge',
        q{SELECT repeat('x', n) a, repeat('y', n) b FROM generate_series(600000000, 600000000) n} );
    $rig->run_fails( 'huge', [ '54000', 'A row can have 1 GB' ], 'a row over 1 GB is refused' );
}

my @limits = ('statement_timeout');
push @limits, 'transaction_timeout' if $source->sql('SHOW server_version_num') >= 170_000;
$rig->query_job( 'slow', 'SELECT 0 AS slept FROM pg_sleep(1.2)' );
$source->sql( 'ALTER ROLE reader IN DATABASE ' . $rig->database . " SET $_ = '1s'" ) for @limits;
is( $rig->run('slow'), '+1 ~0 -0', q{a PostgreSQL source's time limits do not end a read} );

SKIP: {
    skip 'transaction_timeout came with PostgreSQL 17', 1 if @limits == 1;
    my $database = 'DATABASE ' . $rig->database;
    $rig->sql("ALTER $database SET transaction_timeout = '1s'");
    my $run = $rig->sql(q{SET transaction_timeout = 0; SELECT sync_start('slow')});
    is( $rig->sql("SET transaction_timeout = 0; SELECT status FROM sync_wait($run)"),
        'succeeded', q{nor does the warehouse's end a background run} );
    $node->safe_psql( 'postgres', "ALTER $database RESET transaction_timeout" );
}

{
    my $mysql = Rig->new( reader => 'mysql', warehouse => $node );
    my $user = 'reader_' . $mysql->database . q{@'127.0.0.1'};
    $mysql->query_job( 'limits',
        $ENV{TABLESYNC_MYSQLD}
        ? 'SELECT @@max_execution_time AS n'
        : 'SELECT @@max_statement_time AS n' );
    $mysql->source->sql(
        $ENV{TABLESYNC_MYSQLD}
        ? 'SET GLOBAL max_execution_time = 3600000'
        : "ALTER USER $user WITH MAX_STATEMENT_TIME 3600"
    );
    $mysql->run('limits');
    is( $mysql->rows('limits'), 0, q{nor do a MySQL source's} );

    $mysql->source->sql( 'CREATE TABLE broad ('
          . join( ', ', map { "c$_ tinyint" } 1 .. 1601 )
          . ') ENGINE MyISAM' );
    $mysql->sql(q{SELECT sync_refresh_source('src')});
    $mysql->has(
        $mysql->messages,
        [ 'WARNING', '"broad" has too many columns' ],
        'a wider table is left out of a source'
    );
}

SKIP: {
    my $disk = $ENV{TABLESYNC_SMALL_DISK} or skip 'only root can mount a small disk to fill', 5;
    $rig->sql( <<~"SQL" );
        CREATE TABLESPACE small LOCATION '$disk';
        ALTER TABLE t SET TABLESPACE small;
        SQL
    $source->sql(q{INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(2, 10000) n});
    $rig->run_fails( 't', [ '53100', 'No space left' ], 'a full disk fails the run' );
    is( $rig->rows('t') . $rig->last_run( 't', 'status' ),
        '1|afailed', 'which changes nothing, and is logged' );
    $rig->sql('ALTER TABLE t SET TABLESPACE pg_default; CHECKPOINT');
    $rig->fails(
        q{SET temp_tablespaces = small; SET work_mem = 64; SELECT sync_run('t')},
        [ '53100', 'job "t"' ],
        'so does a full disk for temporary files'
    );
    is( $rig->rows('t'), '1|a', 'with the same outcome' );
    is( $rig->run('t'), '+9999 ~0 -0', 'with room again, every row arrives' );
}

done_testing();
