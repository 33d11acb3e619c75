-- Which source row belongs to which target row, where keys or cursors are awkward.
\pset tuples_only on
\pset format unaligned
SET client_min_messages = error;
CREATE SCHEMA row_matching;
SET search_path = row_matching, helpers, public;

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

SELECT count(sync_drop_job(job)) > 0 FROM sync_jobs;
