-- One business entity at a time.
\pset tuples_only on
\pset format unaligned
CREATE TABLE client (code text PRIMARY KEY, name text);
CREATE TABLE bill (id int PRIMARY KEY, code text);
INSERT INTO client VALUES ('a', 'A'), ($$o'\$$, 'O');
INSERT INTO bill VALUES (1, 'a'), (2, 'a'), (3, $$o'\$$);

SELECT sync_create_group('clients', root => 'client');
SELECT sync_create_job('client', 'client', 'cache.client', job_group => 'clients');
SELECT sync_create_job('client', 'client', 'cache.client', filter => 'code = {INSTANCE}', job_group => 'clients');
SELECT sync_create_job('bill', target => 'cache.bill', mode => 'append', key => 'id', lookback => '0', schedule => '0',
    query => $$SELECT * FROM bill WHERE code = '{INSTANCE}'$$, job_group => 'clients');
CREATE FUNCTION get(instance text, mode text = 'on') RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format('%s %s +%s -%s (%s)', job, status, rows_inserted, rows_deleted, watermark), '; ')
    FROM sync_get('clients', instance, mode) $$;

-- Each instance has its own rows, watermark and due time.
SELECT get('a', 'off');
SELECT get($$o'\$$);
SELECT get('a');
SELECT get('a');
SELECT get('a', ' FORCE ');
SELECT get($$a' OR true --$$);
SELECT * FROM cache.bill ORDER BY id;
SELECT get('a', 'maybe');

-- sync_run refreshes those that are stored.
UPDATE client SET name = lower(name);
SELECT job, rows_updated FROM sync_run('clients');
SELECT count(*) FROM sync_diff('client');
SELECT sync_reset('bill', instance => 'a');
SELECT instance, watermark FROM tablesync.position WHERE job = 'bill' ORDER BY 1;
SELECT job, next_run IS NULL FROM sync_status ORDER BY job;

-- Without its root row, an instance is kept whole, or removed everywhere.
DELETE FROM client WHERE code = 'a';
SELECT get('a', 'force');
SELECT count(*) FROM cache.client;
SELECT sync_alter_group('clients', delete_instance_if_not_exists => true);
SELECT get('a');
SELECT _sync_instance FROM cache.client UNION ALL SELECT _sync_instance FROM cache.bill;
SELECT count(*) FROM sync_run('clients');

-- A decision function has the last word, whoever asks.
CREATE FUNCTION decide(context jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '% %', context - 'last_success', jsonb_typeof(context -> 'last_success');
    RETURN context ->> 'job' = 'bill';
END $$;
SELECT sync_alter_group('clients', decision => 'decide(jsonb)');
SELECT get($$o'\$$, 'force');
SELECT sync_drop_group('clients');

-- if_due skips what is fresh.
SET client_min_messages = error;
SELECT sync_create_job('hourly', 'client', 'hourly', schedule => '1 hour');
SELECT status FROM sync_run('hourly', if_due => true);
SELECT status FROM sync_run('hourly', if_due => true);
SELECT sync_drop_job('hourly');
