-- Sources in the warehouse, and targets that already exist.
\pset tuples_only on
\pset format unaligned
SET client_min_messages = warning;
CREATE FUNCTION run(job text) RETURNS text LANGUAGE sql AS $$
    SELECT format('+%s ~%s -%s, %s changed', rows_inserted, rows_updated, rows_deleted, values_changed) FROM sync_run(job) $$;
CREATE TABLE items (id int PRIMARY KEY, name text, price numeric);
INSERT INTO items VALUES (1, 'one', 1.5), (20, 'twenty', 20);
CREATE VIEW item_view AS TABLE items;

-- Partitions, identity and generated columns, defaults, other letter case and a trigger
CREATE TABLE rich (
    extra text DEFAULT 'kept', "NAME" varchar(10), price numeric GENERATED ALWAYS AS (id * 2) STORED,
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY
) PARTITION BY RANGE (id);
CREATE TABLE rich_low PARTITION OF rich FOR VALUES FROM (0) TO (10);
CREATE TABLE rich_high PARTITION OF rich DEFAULT;
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN RAISE WARNING '% %', TG_OP, coalesce(NEW.id, OLD.id); RETURN NULL; END $$;
CREATE TRIGGER tell AFTER INSERT OR UPDATE OR DELETE ON rich FOR EACH ROW EXECUTE FUNCTION tell();
SELECT sync_create_job('rich', 'item_view', 'rich', on_schema_change => 'ignore');
SELECT run('rich');
UPDATE rich_low SET extra = 'mine';
UPDATE items SET name = 'uno' WHERE id = 1;
SELECT run('rich');
SELECT run('rich');
SELECT * FROM rich ORDER BY id;

-- A target without a key, holding a copy, a stray row and a NULL key
CREATE TABLE messy AS TABLE items UNION ALL TABLE items UNION ALL VALUES (5, 'stray', 0), (NULL, 'no key', 0);
SELECT sync_create_job('messy', 'items', 'messy'), sync_set_table('messy', 'nonupdated');
SELECT run('messy');
SELECT * FROM messy ORDER BY id;

-- A bulk load checks constraints, and fills the indexes that exist.
CREATE TABLE checked (id int PRIMARY KEY, name text UNIQUE, price numeric CONSTRAINT cheap CHECK (price < 10));
SELECT sync_create_job('checked', 'items', 'checked');
SELECT run('checked');
ALTER TABLE checked DROP CONSTRAINT cheap;
SET enable_seqscan = off;
SELECT run('checked');
SELECT id FROM checked WHERE name = 'uno';
SELECT sync_alter_job('checked', mode => 'full', cleanup => 'truncate');
SELECT run('checked');
SELECT id FROM checked WHERE name = 'uno';
RESET enable_seqscan;
SELECT sync_alter_job('checked', cleanup => 'drop');
SELECT run('checked');
SELECT indexname FROM pg_indexes WHERE tablename = 'checked';

-- A conversion must be reversible, value by value.
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE FUNCTION convert_to_type(value text, type text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('DROP TABLE IF EXISTS converted; CREATE TABLE converted (id int PRIMARY KEY, v %s)', type);
    PERFORM sync_create_job('converted', target => 'converted', query => 'SELECT 1 AS id, ' || value || ' AS v',
        on_schema_change => 'ignore', time_zone => 'America/New_York', replace => true);
    RETURN format('%s as %s: %s', value, type, run('converted'));
EXCEPTION WHEN OTHERS THEN
    RETURN format('%s as %s: %s', value, type, SQLERRM);
END $$;
SELECT convert_to_type(value, type) FROM (VALUES
    ('2.0', 'int'), ('2.5', 'int'), ('3000000000', 'int'), ('0', 'positive'), ('7', 'text'), ($$'7'::text$$, 'int'),
    ('0.5::float8', 'real'), ('0.1::float8', 'real'), ('16777217', 'real'),
    ($$'ab '::text$$, 'varchar(2)'), ($$'ab'::text$$, 'char(4)'), ('ARRAY[1.5]', 'int[]'),
    ($$timestamp '2024-01-01'$$, 'date'), ($$timestamp '2024-01-01 10:00'$$, 'date'),
    ($$timestamp '2024-01-01 10:00:00.5'$$, 'timestamp(0)'), ($$timestamp '2024-01-01'$$, 'time'),
    ($$timestamp '2024-03-10 02:30'$$, 'timestamptz'), ($$'{"a": 1, "a": 2}'::json$$, 'jsonb')
) cases (value, type);

-- A file, through another wrapper
\getenv sandbox TABLESYNC_SANDBOX
\set file :sandbox '/items.csv'
COPY items TO :'file' (FORMAT csv);
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE FOREIGN TABLE item_file (id int, name text, price numeric) SERVER files OPTIONS (filename :'file', format 'csv');
SELECT sync_create_job('file', 'item_file', 'from_file', key => 'id');
SELECT run('file');
COPY (SELECT id, name, 2 FROM items WHERE id = 1) TO :'file' (FORMAT csv);
SELECT run('file');

-- A comparison that does not fit in memory gives the same answer.
CREATE TABLE many AS SELECT n % 20000 AS n FROM generate_series(1, 30000) n;
SELECT sync_create_job('many', 'many', 'many_copy');
SELECT run('many');
SET tablesync.comparison_memory = '64kB';
DELETE FROM many WHERE ctid IN (SELECT ctid FROM many ORDER BY n LIMIT 4);
INSERT INTO many VALUES (7), (-1);
SELECT * FROM sync_diff('many') ORDER BY 2, 1;
SELECT run('many');
SELECT count(*) FROM (TABLE many EXCEPT ALL TABLE many_copy) lacking;

-- Rows in the same order on both sides are not staged, and another order finds the same changes.
CREATE TABLE long AS SELECT n, repeat('x', 500) AS v FROM generate_series(1, 30000) n;
SELECT sync_create_job('long', 'long', 'long_copy', key => 'none');
SELECT run('long');
SET temp_file_limit = '5MB';
UPDATE long SET v = 'y' WHERE n % 100 = 0;
SELECT run('long');
RESET temp_file_limit;
WITH old AS (DELETE FROM long RETURNING *) INSERT INTO long SELECT * FROM old WHERE n > 2 ORDER BY md5(n::text);
SELECT run('long');

-- A failure is in the log after the rollback, and a success is not.
BEGIN;
SELECT run('file');
SELECT sync_alter_job('file', after_sql => 'SELECT 1 / 0');
SELECT run('file');
ROLLBACK;
SELECT status, sqlstate, error FROM sync_runs WHERE job = 'file' ORDER BY run_id;

-- Background runs need no preloading.
SELECT status, rows_read FROM sync_wait(sync_start('messy'));
BEGIN;
SELECT sync_create_job('unborn', 'items', 'unborn');
SELECT sync_start('unborn');
ROLLBACK;
SELECT count(sync_drop_job(job)) FROM sync_jobs;

-- A few rows are written without a scan of the target, even before it is analyzed.
CREATE TABLE large (id int PRIMARY KEY, m int NOT NULL);
INSERT INTO large SELECT n, n FROM generate_series(1, 50000) n;
SELECT sync_create_job('large', 'large', 'large_past', 'history', cursor => 'm', lookback => '0', on_delete => 'keep');
SELECT run('large');
UPDATE large SET m = m + 50000 WHERE id % 100 = 0;
BEGIN;
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) AS before FROM pg_class WHERE relname LIKE 'large\_past%' \gset
SELECT run('large');
SELECT sum(pg_stat_get_xact_tuples_returned(oid)) - :before < 5000 AS few_rows_seen FROM pg_class WHERE relname LIKE 'large\_past%';
SELECT sync_drop_job('large');
COMMIT;
