# Previews, exports, pauses and new owners.

use strict;
use warnings FATAL => 'all';

use Rig qw(source_sql);
use Test::More;

my $rig = Rig->new;
my $source = $rig->source;
$source->sql(<<~'SQL');
    CREATE TABLE a (id int PRIMARY KEY, v text, ssn text); INSERT INTO a VALUES (1, 'a', 's'), (2, 'b', 's');
    CREATE TABLE b (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY);
    SQL
my $STATE = 'SELECT (SELECT count(*) FROM sync_runs), (SELECT count(*) FROM sync_schema_changes),'
  . ' (SELECT array_agg(j) FROM sync_jobs j), (SELECT array_agg(p) FROM tablesync.position p)';

$rig->sql(
    q{SELECT sync_add_tables('src', 'dw', mode => 'mirror', except_columns => 'ssn', max_delete_percent => 10)}
);
is( $rig->run( 'src', dry_run => 'true' ), '+2 ~0 -0', 'a dry run counts' );
$rig->has( $rig->messages, ['would create dw.a'], 'and says what it would create' );
is( $rig->sql(q{SELECT to_regnamespace('dw')}), q{}, 'but creates nothing' );
$rig->run('src');
$source->sql(
    'DELETE FROM a WHERE id = 2; ALTER TABLE a RENAME id TO no; ALTER TABLE a ADD w int DEFAULT 1');
$rig->sql('CREATE SEQUENCE calls');
$rig->alter( 'src.a', after_sql => q{SELECT nextval('calls')} );
$source->sql('ALTER TABLE a RENAME v TO x');
my $before = $rig->sql($STATE);
is( $rig->run( 'src', dry_run => 'true' ), '+0 ~1 -1', 'it counts past a guard' );
$rig->has(
    $rig->messages,
    [ 'WARNING', 'max_delete_percent is 10', 'NOTICE', '"v" is now "x"', 'ADD COLUMN "w"' ],
    'with a warning for that, and a notice for each change'
);
is(
    $rig->sql($STATE) . $rig->rows('dw.a') . $rig->rows( 'calls', 'is_called' ),
    "${before}1|a 2|bf",
    'and keeps, logs and calls nothing'
);
is( $rig->run( 'src', allow_deletes => 'true' ), '+0 ~1 -1', 'the run does what it said' );

my $statuses = sub { $rig->rows( "sync_run(@_)", 'status' ) };
$rig->alter( 'src.b', enabled => 'false' );
is( $statuses->(q{'src'}), 'skipped succeeded succeeded', 'a paused job is skipped in its group' );
is(
    $rig->rows( q{sync_wait(sync_start('src'))}, 'status' ),
    'skipped succeeded succeeded',
    'in the background too'
);
is( $statuses->(q{'src.b'}), 'succeeded', 'and runs when it is named' );
$rig->sql(
    q{SELECT sync_alter_group('src', enabled => false); SELECT sync_create_group('src', '1 day', replace => true)}
);
is(
    $rig->rows( 'sync_status WHERE next_run IS NULL', 'health' ),
    'paused paused paused',
    'a paused group stays so when it is replaced'
);
is( $statuses->(q{'src', if_due => true}), 'skipped skipped skipped', 'and is never due' );

$rig->sql(<<~'SQL');
    CREATE ROLE etl; CREATE ROLE other; CREATE ROLE outsider; GRANT USAGE ON SCHEMA tablesync TO etl, other;
    CREATE SCHEMA "My Own" AUTHORIZATION etl; CREATE TABLE "My Own".t AS SELECT 1 AS id; GRANT SELECT ON "My Own".t TO PUBLIC;
    SET search_path = "My Own", public;
    SELECT sync_create_job('it''s', target => 'copied', query => $q$SELECT id, '$$\' AS v FROM t$q$, time_zone => 'Asia/Tokyo');
    SELECT sync_alter_job('it''s', owner => ' ETL');
    SELECT sync_set_table('copied', timeout => '1 hour');
    SELECT sync_alter_job('src.a', mode => 'upsert', cursor => 'no', reset => 'after_sql');
    SELECT sync_drop_job('src.c');
    SQL
$source->sql('ALTER TABLE a DROP ssn; CREATE TABLE d (id int)');
$rig->sql(q{SELECT sync_run('src'), sync_run('it''s')});
is( $rig->sql(q{SELECT relowner::regrole FROM pg_class WHERE relname = 'copied'}),
    'etl', 'a job runs as its new owner' );

my $script = $rig->sql('SELECT sync_export()');
unlike( $script, qr/secret/x, 'an export has no password' );
my $DEFINED =
  q{SELECT to_jsonb(j) - 'watermark' - 'except_columns' FROM sync_jobs j ORDER BY job; TABLE sync_groups; TABLE sync_tables};
$before = $rig->sql("$DEFINED; SELECT watermark FROM sync_jobs ORDER BY job");
$rig->sql($script) for 1 .. 2;
is( $rig->sql("$DEFINED; SELECT watermark FROM sync_jobs ORDER BY job"),
    $before, 'applying it changes nothing, and keeps watermarks' );
unlike( $rig->sql(q{SELECT sync_export('src.b')}),
    qr/src[.]a|sync_add_tables/x, 'one job can be exported alone' );

$source->sql(q{ALTER TABLE b ADD ssn text});
my $copy = Rig->new( source => $source );
$copy->sql(
    'GRANT USAGE ON SCHEMA tablesync TO etl; CREATE SCHEMA "My Own" AUTHORIZATION etl; CREATE TABLE "My Own".t (id int); GRANT SELECT ON "My Own".t TO etl'
);
$copy->sql($script);
is( $copy->sql($DEFINED), $rig->sql($DEFINED), 'in another database it defines the same' );

my $staging = Rig->new;
$staging->source->sql("CREATE TABLE $_ (id int PRIMARY KEY, ssn text); INSERT INTO $_ VALUES (1, 's')") for qw(x y);
$staging->sql( source_sql( 'twin', $staging->source->uri ) . <<~'SQL' );
    ;SELECT sync_add_tables('src', 'dw', new_tables => 'add', mode => 'upsert');
    SELECT sync_alter_job('src.x', target => 'dw.first_x', mode => 'append', cursor => 'id', filter => 'id > 0');
    SELECT sync_alter_job('src.y', target => 'dw.first_y');
    SELECT sync_add_tables('twin', 'dw', tables => 'x, y', max_age => '2 hours', recheck_every => '1 week');
    SQL
$staging->source->sql('DROP TABLE y');
$staging->sql(q{SELECT sync_refresh_source('twin'), sync_drop_job('twin.y'); SELECT sync_run('src')});
my $production = Rig->new( source => $staging->source );
my $deploy = sub { $production->sql( "@_; " . $staging->sql('SELECT sync_export()') ) };
$deploy->( source_sql( 'twin', $staging->source->uri ) );
is( $production->sql($DEFINED), $staging->sql($DEFINED),
    'an export works after a target has moved, or a named table has gone' );
is( $production->rows( q{sync_jobs WHERE job = 'twin.x'}, 'max_age, recheck_every' ),
    '02:00:00|7 days', 'with the intervals that sync_add_tables gave' );
$production->sql(q{SELECT sync_run('src'); SELECT sync_alter_group('src', enabled => false)});
$deploy->('CREATE SCHEMA mine; SET search_path = mine, public');
is( $production->rows( q{sync_jobs JOIN sync_status USING (job) WHERE job = 'src.x'}, 'health, watermark' ),
    'paused|1', 'under another search_path, it keeps a watermark, and leaves a group paused' );
$staging->sql(q{SELECT sync_add_tables('src', 'dw', except_columns => 'ssn', except_tables => 'secret*')});
$staging->source->sql("CREATE TABLE $_ (id int PRIMARY KEY, ssn text)") for qw(z secrets);
$deploy->();
is( $production->rows( q{sync_jobs WHERE job = 'src.x'}, 'watermark' ), 1, 'a changed rule starts no job over' );
$production->sql(q{SELECT sync_drop_job('src.x')});
$production->run('src');
is( $production->rows( q{sync_jobs WHERE job_group = 'src'}, 'job, except_columns' ),
    'src.z|ssn', 'and holds for later tables, while a dropped job stays so' );
$production->sql(q{SELECT sync_add_tables('src', 'dw', 'z*', except_columns => 'snn', later_only => true)});
$production->has( $production->messages, [ 'WARNING', 'snn' ], 'a rule for later tables warns of a column that none has' );

$rig->fails( "$_->[0]", [ $_->[1], 'HINT' ], "refused: $_->[0]" )
  for [ q{SET ROLE etl; SELECT sync_alter_job('it''s', owner => 'other')}, 'SET ROLE' ],
  [ q{SELECT sync_alter_job('it''s', owner => 'outsider')}, 'USAGE' ],
  [ q{SELECT sync_alter_job('it''s', owner => 'unknown')}, '42704' ],
  [ q{SELECT sync_alter_job('src.a', owner => 'etl')}, 'sync_alter_group' ];
$rig->sql(q{SELECT sync_alter_group('src', owner => 'other')});
is(
    $rig->sql(
        'SET ROLE other; SELECT count(DISTINCT job) FROM sync_runs JOIN sync_jobs USING (job)'),
    2,
    'a group takes its jobs and their runs along'
);

$rig->sql(
    'ALTER ROLE etl RENAME TO loader; CREATE ROLE etl; GRANT USAGE ON SCHEMA tablesync TO etl');
my $seen_by =
  sub { $rig->sql("SET ROLE $_[0]; SELECT count(*) FROM sync_jobs JOIN sync_runs USING (job)") };
is( $seen_by->('loader') . $seen_by->('etl'),
    '10', 'a renamed role keeps its jobs, and a new one of its old name gets none' );
$rig->sql(q{SET ROLE loader; SELECT sync_run('it''s')});
is( $rig->sql(q{SELECT owner FROM tablesync.definition WHERE name = 'it''s'}),
    'loader', 'a run stores the new name, for a dump' );

$rig->sql(<<~'SQL');
    CREATE ROLE leaving IN ROLE loader; SET ROLE leaving;
    SELECT sync_set_table('"My Own".copied', schedule => '1 hour');
    SELECT sync_create_job('handed', '"My Own".t', '"My Own".handed'), sync_set_table('"My Own".handed', schedule => '1 hour');
    SELECT sync_alter_job('handed', owner => 'loader');
    RESET ROLE; DROP ROLE leaving;
    SQL
is( $rig->run('handed'), '+1 ~0 -0', q{a table's settings are handed over with its last job} );
$rig->fails( q{SELECT sync_run('it''s')}, [ '"leaving"', 'sync_set_table' ], 'those of a dropped role fail the run' );
$rig->sql(q{SELECT sync_set_table('"My Own".copied'), sync_run('it''s')});
is( $rig->rows( q{sync_status WHERE next_run IS NOT NULL}, 'job, health' ),
    q{handed|ok it's|ok}, 'until they are adopted, and no schedule is lost' );

$rig->sql(<<~'SQL');
    CREATE ROLE moving IN ROLE loader; SET ROLE moving;
    SELECT sync_set_table('"My Own".' || t, schedule => '2 hours') FROM unnest('{handed, later}'::text[]) t;
    SET ROLE loader; SELECT sync_create_job('later', '"My Own".t', '"My Own".later');
    SQL
my $export = sub { $rig->sql("SET ROLE $_[0]; SELECT sync_export('later')") };
like( $export->('loader'), qr/sync_set_table.*2\shours/x, q{an export has the settings that another role made for the job} );
$rig->sql(q{REVOKE loader FROM moving; SELECT sync_alter_job('later', retries => 1)});
$rig->fails( "SELECT sync_run('$_')", [ '42501', '"moving"', 'sync_set_table' ], "job $_ fails once that role may not change it" )
  for qw(handed later);
is( $rig->rows( q{sync_status WHERE next_run IS NOT NULL AND job = 'later'}, 'job' ), 'later', 'and stays scheduled' );
$rig->sql( 'SET ROLE loader; ' . $export->('loader') );
is( $rig->run('later'), '+1 ~0 -0', 'applying an export adopts them' );

$rig->sql(<<~'SQL');
    SET ROLE other; SELECT sync_set_table('"My Own".claimed', schedule => '3 hours');
    SET ROLE loader; SELECT sync_alter_job('later', target => '"My Own".claimed');
    SQL
is( $rig->run('later'), '+1 ~0 -0', q{a job that moves to a table with a stranger's settings ignores them} );
unlike( $export->('NONE'), qr/sync_set_table/x, 'and so does its export' );
$rig->sql(<<~'SQL');
    SELECT sync_set_table('"My Own".claimed', 'off');
    SELECT sync_create_job('beside', target => '"My Own".claimed', query => 'SELECT 2 AS id', key => 'id', mode => 'upsert');
    SQL
$export->('loader');
$rig->has( $rig->messages, [ 'WARNING', 'lacks the settings' ], 'an export warns of settings that its caller could not make' );

done_testing();
