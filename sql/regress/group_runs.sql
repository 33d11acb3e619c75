-- What holds for a group as a whole.
\pset tuples_only on
\pset format unaligned
SET client_min_messages = error;
CREATE SCHEMA group_runs;
SET search_path = group_runs, helpers, public;

CREATE TABLE root AS SELECT 1 AS id;

-- An instance without a root row goes from every table, whichever job was asked for.
SELECT sync_create_group('roots', root => 'r1', delete_instance_if_not_exists => true);
SELECT count(sync_create_job(name, 'root', name, filter => 'id = {INSTANCE}', job_group => 'roots')) FROM unnest(ARRAY['r1', 'r2']) name;
SELECT sum(rows_inserted) FROM sync_get('roots', 1);
DELETE FROM root;
SELECT sync('r2');
SELECT count(*) FROM r1;

SELECT count(sync_drop_job(job)) > 0 FROM sync_jobs;

-- A group's timeout is for the whole run, and its time zone is its jobs' default.
SELECT sync_create_group('timed', timeout => '1.5 s', time_zone => 'Asia/Tokyo');
SELECT count(sync_create_job(j, 'root', j, job_group => 'timed', after_sql => 'SELECT pg_sleep(0.8)'))
FROM unnest('{timed1,timed2}'::text[]) j;
SELECT DISTINCT time_zone FROM sync_jobs WHERE job_group = 'timed';
\set VERBOSITY sqlstate
SELECT sync_run('timed');
SELECT DISTINCT error LIKE '%timed out%' FROM sync_runs WHERE job LIKE 'timed_';
SELECT sync_drop_group('timed');

-- Its targets all get one time, which is later than each one's last even if the clock has gone back.
SELECT sync_create_group('stamped');
SELECT count(sync_create_job(j, 'root', j, job_group => 'stamped')) FROM unnest('{stamped1,stamped2}'::text[]) j;
SELECT sync('stamped');
UPDATE tablesync.turn SET taken_at = now() + '1 hour' WHERE target LIKE '%stamped2';
SELECT sync('stamped');
SELECT count(DISTINCT taken_at) FROM tablesync.turn WHERE target LIKE '%stamped_';
SELECT sync_drop_group('stamped');
