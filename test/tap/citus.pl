# Citus tables as targets, on a coordinator with two workers.

use strict;
use warnings FATAL => 'all';

use Citus qw(citus_kinds citus_rig);
use Rig qw(has_extension);
use Test::More;
use Twin qw(agrees_in_every_mode);

plan skip_all => 'Citus is not installed for this PostgreSQL' if !has_extension('citus');

my $rig = citus_rig();
my $source = $rig->source;

my %KINDS = citus_kinds();
for my $kind ( sort keys %KINDS ) {
    agrees_in_every_mode(
        $rig, $kind,
        create => sub {
            my (%table) = @_;
            my $key = $table{key} && $kind ne 'by_region' ? ", PRIMARY KEY ($table{key})" : q{};
            $rig->sql( "CREATE TABLE $table{name} ($table{columns}$key); SELECT "
                  . sprintf( $KINDS{$kind}, $table{name} ) );
        }
    );

    $source->sql( "CREATE TABLE ${kind}_same (id int, region int, at timestamptz);"
          . "INSERT INTO ${kind}_same SELECT n / 3, 0, '2026-01-01' FROM generate_series(0, 5) n" );
    $rig->job("${kind}_same");
    $rig->run("${kind}_same");
    $rig->sql( 'SELECT ' . sprintf( $KINDS{$kind}, "${kind}_same" ) );
    $source->sql("DELETE FROM ${kind}_same WHERE ctid = '(0,1)'");
    is(
        $rig->run("${kind}_same") . q{ } . $rig->rows( "${kind}_same", 'id' ),
        '+0 ~0 -1 0 0 1 1 1',
        "$kind loses one of three equal rows"
    );
}
is(
    $rig->rows(
        q{run_command_on_placements('reference_same', 'SELECT count(*) FROM %s')}, 'result'
    ),
    '5 5 5',
    'every copy of a reference table is changed alike'
);
$rig->has(
    $rig->last_run( 'by_key_mirror', 'strategy' ),
    ['the target is a Citus table'],
    'the xid method is off'
);
$rig->fails(
    q{SELECT sync_alter_job('by_key_reloaded', cleanup => 'drop')},
    [ '22023', 'a local one' ],
    'cleanup drop is refused'
);
$rig->fails( 'SELECT * FROM tablesync.lent_rows() s (c0 int)',
    ['55000'], 'no rows are lent outside a run' );

$source->sql(<<~'SQL');
    CREATE TABLE lands (id int PRIMARY KEY);
    CREATE TABLE people (id numeric PRIMARY KEY, land int, boss numeric);
    INSERT INTO lands VALUES (1), (2);
    INSERT INTO people VALUES (1, 1), (2, 2), (3, 2);
    SQL
$rig->sql(<<~'SQL');
    CREATE ROLE etl LOGIN;
    GRANT USAGE ON SCHEMA tablesync, src TO etl;
    SELECT sync_refresh_source('src');
    GRANT SELECT ON src.lands, src.people TO etl;
    CREATE USER MAPPING FOR etl SERVER src OPTIONS (user 'reader', password 'secret');
    CREATE SCHEMA AUTHORIZATION etl;
    SET SESSION AUTHORIZATION etl;
    CREATE TABLE lands (id int PRIMARY KEY);
    SELECT create_reference_table('lands');
    CREATE TABLE people (id numeric PRIMARY KEY, land int REFERENCES lands ON DELETE CASCADE, boss numeric);
    SELECT create_distributed_table('people', 'id');
    SELECT sync_create_group('world');
    SELECT sync_create_job(t, 'src.' || t, t, job_group => 'world', verify_count => true, max_delete_percent => 60)
    FROM unnest('{people,lands}'::text[]) t;
    SQL
is( $rig->run('world'), '+5 ~0 -0', 'an ordinary role syncs a group with a foreign key' );
$source->sql(
    'UPDATE people SET land = 1, id = id + 0.0 WHERE id = 2; DELETE FROM people WHERE id = 3; DELETE FROM lands WHERE id = 2'
);
$rig->alter( 'people', after_sql => 'SELECT 1 / 0' );
$rig->run_fails( 'people', ['22012'], 'a run fails after its writes' );
is( $rig->rows( 'etl.people', 'id, land' ), '1|1 2|2 3|2', 'and no shard changes' );
$rig->alter( 'people', reset => 'after_sql' );
$rig->sql(q{SELECT sync_alter_group('world', schedule => '1 second')});
$rig->await('SELECT count(*) = 1 FROM etl.lands');
is( $rig->rows( 'etl.people', 'id, land' ), '1|1 2.0|1', 'the scheduler syncs it too' );
$rig->sql(q{SELECT sync_alter_group('world', reset => 'schedule')});

$rig->sql(<<~'SQL');
    CREATE TABLE wanted (id int, _sync_instance text, PRIMARY KEY (_sync_instance, id));
    SELECT create_distributed_table('wanted', '_sync_instance');
    SELECT sync_create_group('one', root => 'wanted');
    SQL
$rig->job(
    'wanted',
    source => 'src.people',
    columns => 'id',
    filter => 'id = {INSTANCE}',
    job_group => 'one',
    on_schema_change => 'ignore'
);
$rig->sql(q{SELECT sync_get('one', 1), sync_get('one', 2)});
is( $rig->rows('wanted'), '1|1 2|2', 'instances can be the shards' );

$rig->job(
    'summed',
    key => 'none',
    query =>
      'WITH n AS MATERIALIZED (SELECT max(id) top FROM by_key_mirror) SELECT id FROM by_key_mirror, n WHERE id = top'
);
$rig->run('summed');
is( $rig->rows('summed'), 19, 'a query on a Citus table is a source' );

$source->sql(
    q{CREATE TABLE staff (id int PRIMARY KEY, team text, boss int); INSERT INTO staff VALUES (1, 'a', NULL), (2, 'a', 1), (3, 'a', 2), (4, 'a', 3)}
);
$rig->sql(<<~'SQL');
    CREATE TABLE staff (id int, team varchar(5), boss int, PRIMARY KEY (team, id),
      FOREIGN KEY (team, boss) REFERENCES staff ON DELETE CASCADE);
    SELECT create_distributed_table('staff', 'team');
    SQL
$rig->job('staff');
is( $rig->run('staff'), '+4 ~0 -0', 'a distribution column is not widened' );
$source->sql('DELETE FROM staff WHERE id = 4');
is( $rig->run('staff'), '+0 ~0 -1', 'rows are deleted from a table that refers to itself' );
$source->sql(
    q{UPDATE staff SET team = 'b' WHERE id = 1; UPDATE staff SET boss = NULL WHERE id = 2});
$rig->run_fails(
    'staff',
    [ '23503', 'that must stay' ],
    'a move to another shard does not cascade'
);

$source->sql(
    q{UPDATE staff SET team = 'a'; INSERT INTO staff SELECT n, 'c' FROM generate_series(10, 509) n}
);
is(
    $rig->sql(
        q{SET citus.max_intermediate_result_size = '1kB'; SELECT rows_inserted FROM sync_run('staff')}
    ),
    500,
    'the limit on intermediate results does not apply to staged rows'
);

$rig->sql('SET citus.enable_schema_based_sharding = on; CREATE SCHEMA tenant');
$rig->fails(
    $rig->job_sql( 'tenant', source => 'src.lands', target => 'tenant.lands' ),
    [ '0A000', 'Create the table yourself' ],
    'no local table is made in a Citus schema'
);

$rig->sql(<<~'SQL');
    DROP EXTENSION pg_tablesync CASCADE;
    CREATE EXTENSION pg_tablesync VERSION '0.1.0';
    ALTER EXTENSION pg_tablesync UPDATE;
    SQL
is(
    $rig->rows(
        q{run_command_on_all_nodes('SELECT bool_and(installed_version = default_version) FROM pg_available_extensions')},
        'result'
    ),
    't t t',
    'an update on the coordinator reaches the workers'
);

done_testing();
