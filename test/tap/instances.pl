# Removing instances from a group that is not atomic, and instances that never existed.

use strict;
use warnings FATAL => 'all';

use Rig;
use Test::More;

my $rig = Rig->new;
$rig->sql(<<~'SQL');
    CREATE TABLE t AS SELECT 1 AS id;
    SELECT sync_create_group('one', atomic => false, root => 'one1', delete_instance_if_not_exists => true);
    SELECT sync_create_job('one' || n, 't', 'one' || n, filter => 'id = {INSTANCE}', job_group => 'one')
    FROM generate_series(1, 3) n;
    SELECT sync_get('one', 1);
    DELETE FROM t;
    SQL
my $run = $rig->sql(q{SELECT DISTINCT run_id FROM sync_get('one', 1, 'force')});
is(
    $rig->rows( "sync_runs WHERE run_id = $run", 'job, rows_deleted' ),
    'one1|1 one2|1 one3|1',
    'each job logs the rows of a removed instance'
);

my $TURNS = q{tablesync.turn WHERE target LIKE '%.one_'};
$rig->sql(q{SELECT sync_get('one', n) FROM generate_series(2, 11) n});
is( $rig->rows( $TURNS, 'count(*)' ), 0, 'instances that do not exist leave nothing behind' );
$rig->sql(q{INSERT INTO t VALUES (1); SELECT sync_get('one', 1); SELECT sync_drop_group('one')});
is( $rig->rows( $TURNS, 'count(*)' ), 0, 'nor does a dropped group' );

$rig->sql(<<~'SQL');
    CREATE TABLE lines AS SELECT n AS line, 1 AS id FROM generate_series(1, 1000) n;
    SELECT sync_create_group('big', root => 'head');
    SELECT sync_create_job('head', 't', 'head', filter => 'id = {INSTANCE}', job_group => 'big');
    SELECT sync_create_job('detail', 'lines', 'detail', filter => 'id = {INSTANCE}', job_group => 'big');
    SELECT sync_get('big', 1);
    DELETE FROM lines;
    SQL
is( $rig->rows( q{sync_get('big', 1, 'force')}, 'job, rows_deleted' ),
    'detail|1000 head|0', 'an instance may lose all of many rows' );

done_testing();
