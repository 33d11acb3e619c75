-- Altered jobs and targets.
\pset tuples_only on
\pset format unaligned
SET client_min_messages = error;
CREATE SCHEMA redefinitions;
SET search_path = redefinitions, helpers, public;

CREATE TABLE dated (id int PRIMARY KEY, m int);
INSERT INTO dated VALUES (0, -5), (1, 10), (2, 9000), (3, 20);
SELECT sync_create_job('copies', 'dated', 'copies'), sync('copies');

-- Changes of a definition that the target cannot follow
SELECT sync_create_job('past', 'dated', 'past', 'history'), sync('past');
SELECT sync_alter_job('past', mode => 'mirror');
SELECT sync_alter_job('past', period_columns => 'since, until');
SELECT sync_alter_job('copies', constants => '{"region": "eu"}');
CREATE TABLE no_cursor (id int);
SELECT sync_create_job('no_cursor', 'dated', 'no_cursor', 'append', key => 'none', cursor => 'm', on_schema_change => 'ignore'), sync('no_cursor');

-- A column that was dropped from a shared target is filled again by each job, not just the first.
CREATE TABLE shared_source (id int PRIMARY KEY, v text, m int);
INSERT INTO shared_source VALUES (1, 'old', 1), (2, 'new', 2);
SELECT count(sync_create_job(r, 'shared_source', 'shared_target', 'upsert', cursor => 'm', lookback => '0',
    constants => jsonb_build_object('r', r))) FROM unnest('{east,west}'::text[]) r;
SELECT count(*) FROM unnest('{east,west}'::text[]) r, sync_run(r);
ALTER TABLE shared_target DROP v;
SELECT job, rows_updated FROM unnest('{east,west}'::text[]) r, sync_run(r);
SELECT r, id, v FROM shared_target ORDER BY r, id;

-- A placeholder in a comment is none.
SELECT sync_create_job('commented', target => 'commented', mode => 'upsert', key => 'id', cursor => 'm',
    start_value => 0, query => 'TABLE shared_source -- no {INCREMENTVALUE} here');
SELECT sync_set_table('commented', 'nonupdated');

SELECT count(sync_drop_job(job)) > 0 FROM sync_jobs;

-- A job's names keep their meaning when only after_sql is given, and it starts over if they change.
CREATE SCHEMA elsewhere;
CREATE TABLE elsewhere.dated AS SELECT 7 AS id, -100000 AS m;
SELECT sync_create_job('named', target => 'named', mode => 'upsert', key => 'id', cursor => 'm', query => 'TABLE dated'), sync('named');
SET search_path = elsewhere, redefinitions, helpers, public;
SELECT sync_alter_job('named', after_sql => 'SELECT 1');
SELECT rows_inserted FROM sync_run('named', recheck => true);
SELECT sync_alter_job('named', query => 'TABLE dated'), sync('named');
SET search_path = redefinitions, helpers, public;

-- A column is filled again by each job, however its source spells it.
CREATE TABLE shouting AS SELECT id, v AS "V", m FROM shared_source;
SELECT count(sync_create_job(s, s, 'spelled', 'upsert', key => 'id', cursor => 'm', lookback => '0',
    constants => jsonb_build_object('s', s))) FROM unnest('{shared_source,shouting}'::text[]) s;
SELECT sync('shared_source'), sync('shouting');
ALTER TABLE spelled DROP v;
SELECT sync('shared_source'), sync('shouting');

-- A type that is an array in all but name is not widened into one.
CREATE TABLE vectors AS SELECT '1 2'::int2vector AS v;
SELECT sync_create_job('vectors', 'vectors', 'vectors_copy', on_schema_change => 'fail'), sync('vectors'), sync('vectors');

SELECT count(sync_drop_job(job)) FROM sync_jobs;

-- Before its first run, sync_diff lists what a job would load, under the keys that it would give.
INSERT INTO dated VALUES (4, NULL);
SELECT sync_create_job('unmade', 'dated', 'unmade', cursor => 'm', start_value => 100, constants => '{"r": "eu"}');
SELECT * FROM sync_diff('unmade') ORDER BY 1;
SELECT sync_drop_job('unmade');
