-- Combinations in which a run could lose or spoil rows without a word.
\pset tuples_only on
\pset format unaligned
SET client_min_messages = error;
CREATE SCHEMA hazards;
SET search_path = hazards, public;
CREATE FUNCTION sync(name text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN format('+%s ~%s -%s', sum(rows_inserted), sum(rows_updated), sum(rows_deleted)) FROM sync_run(name);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;

-- A delete that makes room for a unique value must not cascade into rows that stay.
CREATE TABLE tree (id int PRIMARY KEY, parent int, name text);
INSERT INTO tree VALUES (1, NULL, 'root'), (2, 1, 'b'), (3, 2, 'c');
CREATE TABLE tree_copy (id int PRIMARY KEY, parent int REFERENCES tree_copy ON DELETE CASCADE, name text UNIQUE);
SELECT sync_create_job('tree', 'tree', 'tree_copy'), sync('tree');
UPDATE tree SET id = 10 WHERE id = 1;
UPDATE tree SET parent = 10 WHERE id = 2;
SELECT sync('tree');
DELETE FROM tree WHERE id <> 10;
SELECT sync('tree');

-- Nor may a reload cascade into another job's share of a table.
CREATE TABLE one AS SELECT 1 AS id;
CREATE TABLE head (id int PRIMARY KEY);
CREATE TABLE tail (region text, id int REFERENCES head ON DELETE CASCADE);
SELECT sync_create_group('both'), sync_create_job('head', 'one', 'head', 'full', job_group => 'both'),
    sync_create_job('eu', 'one', 'tail', 'full', constants => '{"region": "eu"}', job_group => 'both'),
    sync_create_job('us', 'one', 'tail', constants => '{"region": "us"}');
SELECT sync(name) FROM unnest(ARRAY['both', 'both', 'us', 'both']) name;

-- A job that reads another's target sees it after its deletes.
CREATE TABLE root AS SELECT generate_series(1, 2) AS id;
CREATE TABLE middle (id int PRIMARY KEY);
CREATE TABLE leaf (id int REFERENCES middle);
SELECT sync_create_group('chain'), sync_create_job('last', 'middle', 'last', job_group => 'chain'),
    sync_create_job('middle', 'root', 'middle', job_group => 'chain'),
    sync_create_job('leaf', 'root', 'leaf', job_group => 'chain'), sync('chain');
DELETE FROM root WHERE id = 2;
SELECT sync('chain');

-- Keys that only the target takes for equal
CREATE EXTENSION citext;
CREATE TABLE words (k text PRIMARY KEY);
CREATE TABLE blind (k citext PRIMARY KEY);
INSERT INTO words VALUES ('a');
SELECT sync_create_job('words', 'words', 'blind'), sync('words');
UPDATE words SET k = 'A';
SELECT sync('words');
INSERT INTO words VALUES ('a');
SELECT sync('words') LIKE '%different rows with key%';

-- The greater cursor wins, also over a row that a later run reads alone.
CREATE TABLE versions AS SELECT * FROM (VALUES (1, 'old', NULL), (1, 'new', 5), (2, 'x', 9000)) v (id, v, m);
SELECT sync_create_job('versions', 'versions', 'latest', 'upsert', key => 'id', cursor => 'm');
SELECT sync('versions'), sync('versions');

-- A mirror finds what its cursor missed, but nothing before start_value; so does sync_diff.
CREATE TABLE dated (id int PRIMARY KEY, m int);
INSERT INTO dated VALUES (0, -5), (1, 10), (2, 9000);
SELECT sync_create_job('dated', 'dated', 'dated_copy', cursor => 'm', start_value => 0);
SELECT count(*) FROM sync_diff('dated');
SELECT sync('dated');
INSERT INTO dated VALUES (3, 20);
SELECT sync('dated');
INSERT INTO dated_copy VALUES (0, -5), (-1, -5);
SELECT * FROM sync_diff('dated');

-- One run removes the copies of a changed key.
CREATE TABLE copies AS SELECT 1 AS id, m FROM generate_series(1, 3) m;
SELECT sync_create_job('copies', 'dated', 'copies', filter => 'id = 1'), sync_set_table('copies', 'nonupdated'), sync('copies');

-- Future dates do not lift max_rows for the others.
CREATE TABLE days AS SELECT n AS id, date '2020-01-01' + CASE WHEN n > 7 THEN 99999 ELSE n END AS day FROM generate_series(1, 9) n;
SELECT sync_create_job('days', 'days', 'days_copy', 'append', key => 'id', cursor => 'day', comparator => '<', max_rows => 2), sync('days');

-- Changes of a definition that the target cannot follow
SELECT sync_create_job('past', 'dated', 'past', 'history'), sync('past');
SELECT sync_alter_job('past', mode => 'mirror');
SELECT sync_alter_job('past', period_columns => 'since, until');
SELECT sync_alter_job('copies', constants => '{"region": "eu"}');
CREATE TABLE no_cursor (id int);
SELECT sync_create_job('no_cursor', 'dated', 'no_cursor', 'append', key => 'none', cursor => 'm', on_schema_change => 'ignore'), sync('no_cursor');

-- An instance without a root row goes from every table, whichever job was asked for.
SELECT sync_create_group('roots', root => 'r1', delete_instance_if_not_exists => true);
SELECT count(sync_create_job(name, 'root', name, filter => 'id = {INSTANCE}', job_group => 'roots')) FROM unnest(ARRAY['r1', 'r2']) name;
SELECT sum(rows_inserted) FROM sync_get('roots', 1);
DELETE FROM root;
SELECT sync('r2');
SELECT count(*) FROM r1;

SELECT count(sync_drop_job(job)) > 0 FROM sync_jobs;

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

-- A group's timeout is for the whole run, and its time zone is its jobs' default.
SELECT sync_create_group('timed', timeout => '1.5 s', time_zone => 'Asia/Tokyo');
SELECT count(sync_create_job(j, 'shared_source', j, job_group => 'timed', after_sql => 'SELECT pg_sleep(0.8)'))
FROM unnest('{timed1,timed2}'::text[]) j;
SELECT DISTINCT time_zone FROM sync_jobs WHERE job_group = 'timed';
\set VERBOSITY sqlstate
SELECT sync_run('timed');
SELECT DISTINCT error LIKE '%timed out%' FROM sync_runs WHERE job LIKE 'timed_';
SELECT sync_drop_group('timed'), sync_drop_job('east'), sync_drop_job('west'), sync_drop_job('commented');
