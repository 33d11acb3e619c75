-- What is accepted, filled in and refused when a job is defined.
\pset tuples_only on
\pset format unaligned
CREATE TABLE "Orders" (id int PRIMARY KEY, "Total" numeric, note text, doc json, updated_at timestamp);
CREATE TABLE bare (v int);

SELECT sync_create_job(' a ', '"Orders"', 'DW.Orders', ' UPSERT ', except_columns => 'DOC', lookback => '1.00:00:00');
SELECT job, source, target, mode, key, cursor, lookback, on_schema_change, time_zone, retries, enabled FROM sync_jobs;
SELECT sync_create_job('a', 'bare', 't');
SELECT sync_alter_job('A', start_value => '31.01.2024', reset => 'Lookback, except_columns');
SELECT start_value, lookback, except_columns IS NULL FROM sync_jobs;
SELECT sync_alter_job('a', reset => 'lookbak');
SELECT sync_alter_job('a', key => 'id', reset => 'key');

-- A definition can be applied again, and keeps its position while that is valid.
INSERT INTO "Orders" VALUES (1, 1, 'x', NULL, '2024-02-01');
SET client_min_messages = warning;
SELECT sync_create_job('a', '"Orders"', 'dw.orders', 'upsert', cursor => 'auto', replace => true);
SELECT watermark FROM sync_run('a');
SELECT sync_create_job('a', '"Orders"', 'dw.orders', 'upsert', cursor => 'auto', retries => 1, replace => true);
SELECT watermark FROM sync_jobs;
SELECT sync_alter_job('a', filter => 'id > 0');
SELECT watermark IS NULL FROM sync_jobs;
SELECT sync_reset('a', 'soon');
SELECT sync_alter_job('a', schedule => '@Daily');

-- Names
SELECT sync_create_job('b', 'Orders', 't');
SELECT sync_create_job('b', 'my table', 't');
SELECT sync_create_job('b', 'bare');
SELECT sync_create_job('b', 'bare', 'bare');
SELECT sync_create_job('b', 'bare', 'sync_jobs');
SELECT sync_create_job('b', 'bare', 'pg_temp.t');
SELECT sync_create_job('b', 'bare', repeat('t', 64));
SELECT sync_create_job(repeat('b', 128), 'bare', 't');
SELECT sync_create_job(NULL, 'bare', 't');
SELECT sync_run('nobody');
SELECT sync_drop_group('a');

-- Each of these contradicts itself or the source.
CREATE FUNCTION refusal(arguments text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE hint text;
BEGIN
    EXECUTE format('SELECT sync_create_job(''b'', target => ''t'', %s)', arguments);
    RAISE 'accepted';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN format(E'%s\n  %s %s\n  %s', arguments, SQLSTATE, SQLERRM, hint);
END $$;
SELECT refusal('source => ''"Orders"'', ' || arguments) FROM unnest(ARRAY[
    $$mode => 'merge'$$,
    $$query => 'SELECT 1'$$,
    $$server => 's'$$,
    $$columns => 'id', except_columns => 'note'$$,
    $$columns => 'id, totl'$$,
    $$columns => 'id, ID'$$,
    $$key => 'id', columns => 'note'$$,
    $$key => 'doc'$$,
    $$key => 'none', mode => 'history'$$,
    $$key => 'none', cursor => 'id'$$,
    $$key => 'none', mode => 'append'$$,
    $$cleanup => 'drop'$$,
    $$mode => 'full', cleanup => 'truncate', constants => '{"r": 1}'$$,
    $$mode => 'history', on_delete => 'mark'$$,
    $$mode => 'append', update_columns => 'note'$$,
    $$update_columns => 'id'$$,
    $$invert_update_columns => true$$,
    $$mode => 'history', track_columns => 'id'$$,
    $$mode => 'history', period_columns => 'since'$$,
    $$mode => 'history', period_columns => 'note, until'$$,
    $$cursor => 'id', max_rows => 5$$,
    $$mode => 'append', max_rows => 0$$,
    $$lookback => '5', cursor => 'none'$$,
    $$mode => 'upsert', lookback => '5'$$,
    $$mode => 'append', lookback => '1 hour'$$,
    $$mode => 'append', lookback => '-1'$$,
    $$mode => 'full', cursor => 'id', lookback => '1'$$,
    $$mode => 'upsert', start_value => '01/02/2024'$$,
    $$constants => '[1]'$$,
    $$constants => '{"r": null}'$$,
    $$max_delete_percent => 101$$,
    $$filter => 'nothing > 1'$$,
    $$filter => 'true) OR (true'$$,
    $$filter => 'id = {INSTANCE}'$$,
    $$after_sql => 'ANALYSE ('$$,
    $$schedule => 'sometimes'$$,
    $$schedule => '61 * * * *'$$,
    $$decision => 'now'$$,
    $$timeout => '0'$$,
    $$time_zone => '+02'$$,
    $$job_group => 'nothing'$$
]) arguments;
SELECT refusal(arguments) FROM unnest(ARRAY[
    $$query => 'SELECT v, v FROM bare'$$,
    $$query => 'DELETE FROM bare RETURNING v'$$,
    $$query => 'SELECT 1; SELECT 2'$$,
    $$query => 'SELECT v FROM bare WHERE v > {INCREMENTVALUE}', mode => 'full', cursor => 'v'$$,
    $$query => 'SELECT v FROM bare WHERE v > {INCREMENTVALUE}', key => 'v', cursor => 'v', start_value => 0$$,
    $$query => repeat(' ', 2000000)$$
]) arguments;

-- Jobs that share a target
SELECT sync_create_job('b', '"Orders"', 'dw.orders', 'upsert', constants => '{"r": 1}');
SELECT sync_create_job('b', '"Orders"', 'dw.orders', 'history');
SELECT sync_create_job('b', '"Orders"', 'past', 'history');
SELECT sync_create_job('c', '"Orders"', 'past');
SELECT sync_drop_job('b');

-- Addresses. No error repeats the password.
SELECT sync_add_source('s', 'oracle://u:secret@h/d');
SELECT sync_add_source('s', 'postgresql://u:se@cret@h/d');
SELECT sync_add_source('s', 'postgresql://u:se%cret@h/d');
SELECT sync_add_source('s', 'mysql://u:secret@h/d?sslmode=always');
SELECT sync_add_source('s', 'mysql://u:secret@h');

SELECT sync_drop_job('a');
SELECT count(*) FROM dw.orders;

-- Every function and view is described.
SELECT proname FROM pg_proc
WHERE (proname LIKE 'sync\_%' OR pronamespace = 'tablesync'::regnamespace) AND obj_description(oid, 'pg_proc') IS NULL
UNION ALL
SELECT relname FROM pg_class WHERE relname LIKE 'sync\_%' AND relkind = 'v' AND obj_description(oid, 'pg_class') IS NULL;
