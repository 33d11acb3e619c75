-- No run's delete cascades into rows that must stay.
\pset tuples_only on
\pset format unaligned
SET client_min_messages = error;
CREATE SCHEMA cascades;
SET search_path = cascades, helpers, public;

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

SELECT count(sync_drop_job(job)) > 0 FROM sync_jobs;
SELECT count(sync_drop_group(job_group)) FROM sync_groups;
