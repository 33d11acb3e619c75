-- Every combination of a table's delete mode, two jobs' modes, and which of them run.
\pset tuples_only on
\pset format unaligned
SET client_min_messages = error;
CREATE TABLE first_source (id int PRIMARY KEY);
CREATE TABLE second_source (id int PRIMARY KEY);
INSERT INTO first_source VALUES (1), (3);
INSERT INTO second_source VALUES (2), (3);
CREATE TABLE shared (id int PRIMARY KEY, is_old boolean);
SELECT sync_create_group('both'), sync_set_table('shared', 'off');

CREATE FUNCTION outcome(setting text, first_mode text, second_mode text, name text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM sync_create_job('first', 'first_source', 'shared', first_mode, job_group => 'both', replace => true);
    PERFORM sync_create_job('second', 'second_source', 'shared', second_mode, job_group => 'both', replace => true);
    PERFORM sync_set_table('shared', setting), sync_reset('first'), sync_reset('second');
    DELETE FROM shared;
    INSERT INTO shared VALUES (2, true), (3, true), (4, true);
    PERFORM sync_run(name, allow_deletes => true);
    RETURN (SELECT string_agg(id || CASE WHEN is_old THEN ' old' ELSE '' END, ', ' ORDER BY id) FROM shared);
END $$;

-- The rows that remain must depend only on the strongest mode and on who ran: nine lines.
WITH modes (mode, strength) AS (VALUES ('append', 1), ('upsert', 1), ('mirror', 2), ('full', 3))
SELECT name, (ARRAY['off', 'nonupdated', 'all'])[strongest], result, count(*)
FROM (
    SELECT name, outcome(setting, a.mode, b.mode, name) AS result,
        greatest(strength_of_table, CASE WHEN name <> 'second' THEN a.strength END,
                 CASE WHEN name <> 'first' THEN b.strength END) AS strongest
    FROM unnest(ARRAY['off', 'nonupdated', 'all']) WITH ORDINALITY t (setting, strength_of_table),
        modes a, modes b, unnest(ARRAY['first', 'second', 'both']) name
) runs
GROUP BY name, strongest, result ORDER BY name, strongest;

-- A job with a cursor keeps the rows that its source still has, and reloads after `all`.
SELECT sync_drop_group('both'), sync_set_table('shared', 'NonUpdated');
SELECT sync_create_job('first', 'first_source', 'shared', 'append', lookback => '0');
SELECT rows_read, rows_deleted FROM sync_run('first');
SELECT sync_set_table('shared', 'all');
SELECT rows_read, rows_deleted FROM sync_run('first');
SELECT sync_alter_job('first', max_rows => 1);
SELECT sync_create_job('past', 'first_source', 'past', 'history');
SELECT sync_set_table('past', 'all');
SELECT target, delete_mode FROM sync_tables;

-- A job with a cursor starts over, even if another has refilled the emptied target before it.
SELECT sync_create_group('pair'), sync_set_table('refilled', 'off');
SELECT sync_create_job('early', 'first_source', 'refilled', 'full', job_group => 'pair');
SELECT sync_create_job('later', 'second_source', 'refilled', 'append', lookback => '0', job_group => 'pair');
SELECT job, rows_inserted FROM sync_run('pair');
SELECT job, rows_inserted FROM sync_run('pair');
SELECT sync_alter_job('early', mode => 'upsert');
TRUNCATE refilled;
SELECT rows_inserted FROM sync_run('early');
SELECT rows_inserted FROM sync_run('later');
SELECT count(sync_drop_job(job)) FROM sync_jobs;
