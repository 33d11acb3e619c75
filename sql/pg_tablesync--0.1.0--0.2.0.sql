\echo Use "ALTER EXTENSION pg_tablesync UPDATE" to load this file. \quit

-- The library of 0.1.0 lacks this function, and would misread what follows.
DO $$
BEGIN
    CREATE FUNCTION tablesync.library_version() RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_library_version';
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state
    USING MESSAGE = 'the library of pg_tablesync 0.1.0 is still loaded',
        HINT = 'Restart the server if it preloads the library, or else connect again.';
END $$;
COMMENT ON FUNCTION tablesync.library_version IS 'Internal: the version of the loaded library';

-- The catalog

ALTER TABLE tablesync.source ADD schema_is_given boolean, ADD capture text NOT NULL DEFAULT 'none',
    ADD publication text NOT NULL DEFAULT 'tablesync', ADD slot text NOT NULL DEFAULT '';
ALTER TABLE tablesync.position ADD kept_rows boolean NOT NULL DEFAULT false, ADD origin text,
    ADD snapshot_at timestamptz, ADD captured jsonb NOT NULL DEFAULT '{}', ADD compared_at timestamptz;
ALTER TABLE tablesync.run ADD rows_rejected bigint NOT NULL DEFAULT 0;
ALTER TABLE tablesync.definition ADD has_inherited boolean NOT NULL DEFAULT false;
ALTER TABLE tablesync.definition ENABLE ALWAYS TRIGGER wake_scheduler;
REVOKE EXECUTE ON FUNCTION tablesync.wake_scheduler FROM PUBLIC;

CREATE TABLE tablesync.known_shape (
    job text PRIMARY KEY,
    facts jsonb NOT NULL,
    seen_columns jsonb NOT NULL, -- the source's, when the job last looked
    stored_columns jsonb NOT NULL -- the target's, as the last run left them
);

CREATE TABLE tablesync.known_target (
    target text PRIMARY KEY,
    key text, -- the columns of the key that a run gave the table; NULL if no run made the table
    plain jsonb NOT NULL, -- the name of each index for indexes => 'all', by its columns
    raw_columns text NOT NULL DEFAULT '' -- those that a run has filled without a transform
);

CREATE TABLE tablesync.schema_change (
    job text, -- NULL for a new table without a job
    job_group text,
    at timestamptz NOT NULL,
    change text NOT NULL,
    name text NOT NULL,
    detail text NOT NULL,
    stands boolean NOT NULL, -- its cause is still there
    acknowledged boolean NOT NULL
);
CREATE INDEX schema_change_job ON tablesync.schema_change (job);

CREATE TABLE tablesync.table_rule (
    job_group text NOT NULL,
    source text NOT NULL,
    tables text NOT NULL, -- empty for all
    target_schema text NOT NULL,
    options jsonb NOT NULL,
    search_path text NOT NULL,
    given_at timestamptz NOT NULL
);

-- The tables that a group's rules have dealt with, and that are therefore not new.
CREATE TABLE tablesync.rule_table (
    job_group text,
    source text,
    name text,
    is_handled boolean NOT NULL, -- false once it is gone, so that it is new if it returns
    kept_options jsonb NOT NULL DEFAULT '{}', -- of a job that a rule has dropped
    PRIMARY KEY (job_group, source, name)
);

-- The OID behind each owner's name, which shows a renamed role. It is not dumped, but filled again.
CREATE TABLE tablesync.role (name text NOT NULL, id oid NOT NULL);

-- These have no key, and a publication of all tables would refuse their updates.
ALTER TABLE tablesync.schema_change REPLICA IDENTITY FULL;
ALTER TABLE tablesync.table_rule REPLICA IDENTITY FULL;
ALTER TABLE tablesync.role REPLICA IDENTITY FULL;

SELECT pg_catalog.pg_extension_config_dump('tablesync.known_shape', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.known_target', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.schema_change', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.table_rule', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.rule_table', '');

CREATE FUNCTION tablesync.remember_owner() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_remember_owner';
COMMENT ON FUNCTION tablesync.remember_owner IS 'Internal: notes the OID of an owner';
REVOKE EXECUTE ON FUNCTION tablesync.remember_owner FROM PUBLIC;

CREATE TRIGGER remember_owner AFTER INSERT OR UPDATE OF owner ON tablesync.definition
FOR EACH ROW EXECUTE FUNCTION tablesync.remember_owner();
CREATE TRIGGER remember_owner AFTER INSERT ON tablesync.table_setting
FOR EACH ROW EXECUTE FUNCTION tablesync.remember_owner();

CREATE VIEW tablesync.renamed_role AS
SELECT DISTINCT ON (name) name AS stored_name, rolname::text COLLATE "default" AS new_name
FROM tablesync.role JOIN pg_catalog.pg_roles ON oid = id
WHERE rolname <> name;

-- The definitions, with the names that their owners have now.
CREATE VIEW tablesync.current_definition AS
SELECT name, kind, coalesce(new_name, owner) AS owner, given, effective, search_path, defined_at
FROM tablesync.definition LEFT JOIN tablesync.renamed_role ON stored_name = owner;

INSERT INTO tablesync.role
SELECT rolname, oid FROM pg_roles
WHERE rolname IN (SELECT owner FROM tablesync.definition UNION SELECT owner FROM tablesync.table_setting);

-- 0.1.0 did not note which tables it made. One counts as ours if it has just the primary key that its
-- job would have made, and no default, trigger or other constraint.
INSERT INTO tablesync.known_target
SELECT effective ->> 'target', min(CASE effective ->> 'key' WHEN 'none' THEN '' ELSE effective ->> 'key' END), '{}'
FROM tablesync.definition JOIN pg_class c ON c.oid = to_regclass(effective ->> 'target')
WHERE relkind = 'r' AND NOT relhastriggers
    AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND (atthasdef OR attidentity <> ''))
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype <> 'n' AND conname !~ '_pkey$')
GROUP BY 1
HAVING bool_and(replace(effective ->> 'key', '"', '') = (
    SELECT coalesce(string_agg(attname, ', ' ORDER BY place), 'none')
    FROM pg_constraint CROSS JOIN unnest(conkey) WITH ORDINALITY k (number, place)
    JOIN pg_attribute ON attrelid = conrelid AND attnum = number
    WHERE conrelid = c.oid AND contype = 'p' AND attname <> '_sync_instance'
        AND NOT coalesce(effective ->> 'constants', '{}')::jsonb ? attname
        AND NOT (effective ->> 'mode' = 'history' AND place = cardinality(conkey))));

-- Functions with new arguments. Each gets the owner and the privileges of the one that it replaces.

CREATE TABLE tablesync.replaced_function AS
SELECT oid::regprocedure::text AS function, proname, proowner, proacl FROM pg_proc
WHERE probin = 'MODULE_PATHNAME' AND proname IN (
    'sync_create_job', 'sync_alter_job', 'sync_create_group', 'sync_alter_group', 'sync_add_tables',
    'sync_add_source', 'sync_set_table', 'sync_run', 'sync_start');

DO $$
DECLARE
    old record;
BEGIN
    FOR old IN SELECT function FROM tablesync.replaced_function LOOP
        EXECUTE format('DROP FUNCTION %s', old.function);
    END LOOP;
END $$;

CREATE FUNCTION sync_add_source(
    name text,
    uri text,
    remote_schema text DEFAULT NULL,
    replace boolean DEFAULT false,
    capture text DEFAULT NULL,
    publication text DEFAULT NULL
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_add_source IS
    'Connects to a PostgreSQL, MySQL or SQL Server database, and makes a schema of foreign tables for it';

CREATE FUNCTION sync_create_job(
    job text,
    source text DEFAULT NULL,
    target text DEFAULT NULL,
    mode text DEFAULT NULL,
    query text DEFAULT NULL,
    server text DEFAULT NULL,
    filter text DEFAULT NULL,
    columns text DEFAULT NULL,
    except_columns text DEFAULT NULL,
    key text DEFAULT NULL,
    transport text DEFAULT NULL,
    cursor text DEFAULT NULL,
    start_value anycompatible DEFAULT NULL::text,
    comparator text DEFAULT NULL,
    lookback text DEFAULT NULL,
    max_rows bigint DEFAULT NULL,
    chunk_size bigint DEFAULT NULL,
    cleanup text DEFAULT NULL,
    on_delete text DEFAULT NULL,
    update_columns text DEFAULT NULL,
    invert_update_columns boolean DEFAULT NULL,
    track_columns text DEFAULT NULL,
    period_columns text DEFAULT NULL,
    constants jsonb DEFAULT NULL,
    truncate_text boolean DEFAULT NULL,
    invalid_char text DEFAULT NULL,
    on_schema_change text DEFAULT NULL,
    after_sql text DEFAULT NULL,
    verify_count boolean DEFAULT NULL,
    max_delete_percent numeric DEFAULT NULL,
    schedule text DEFAULT NULL,
    decision text DEFAULT NULL,
    timeout interval DEFAULT NULL,
    time_zone text DEFAULT NULL,
    retries integer DEFAULT NULL,
    enabled boolean DEFAULT NULL,
    job_group text DEFAULT NULL,
    replace boolean DEFAULT false,
    naming text DEFAULT NULL,
    rename jsonb DEFAULT NULL,
    transform jsonb DEFAULT NULL,
    synced_at text DEFAULT NULL,
    indexes text DEFAULT NULL,
    on_bad_row text DEFAULT NULL,
    max_age interval DEFAULT NULL,
    recheck_every interval DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_create_job IS 'Defines a job that fills a target from a source or query';

CREATE FUNCTION sync_alter_job(
    job text,
    source text DEFAULT NULL,
    target text DEFAULT NULL,
    mode text DEFAULT NULL,
    query text DEFAULT NULL,
    server text DEFAULT NULL,
    filter text DEFAULT NULL,
    columns text DEFAULT NULL,
    except_columns text DEFAULT NULL,
    key text DEFAULT NULL,
    transport text DEFAULT NULL,
    cursor text DEFAULT NULL,
    start_value anycompatible DEFAULT NULL::text,
    comparator text DEFAULT NULL,
    lookback text DEFAULT NULL,
    max_rows bigint DEFAULT NULL,
    chunk_size bigint DEFAULT NULL,
    cleanup text DEFAULT NULL,
    on_delete text DEFAULT NULL,
    update_columns text DEFAULT NULL,
    invert_update_columns boolean DEFAULT NULL,
    track_columns text DEFAULT NULL,
    period_columns text DEFAULT NULL,
    constants jsonb DEFAULT NULL,
    truncate_text boolean DEFAULT NULL,
    invalid_char text DEFAULT NULL,
    on_schema_change text DEFAULT NULL,
    after_sql text DEFAULT NULL,
    verify_count boolean DEFAULT NULL,
    max_delete_percent numeric DEFAULT NULL,
    schedule text DEFAULT NULL,
    decision text DEFAULT NULL,
    timeout interval DEFAULT NULL,
    time_zone text DEFAULT NULL,
    retries integer DEFAULT NULL,
    enabled boolean DEFAULT NULL,
    job_group text DEFAULT NULL,
    reset text DEFAULT NULL,
    naming text DEFAULT NULL,
    rename jsonb DEFAULT NULL,
    transform jsonb DEFAULT NULL,
    synced_at text DEFAULT NULL,
    indexes text DEFAULT NULL,
    on_bad_row text DEFAULT NULL,
    max_age interval DEFAULT NULL,
    recheck_every interval DEFAULT NULL,
    owner text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_alter_job IS
    'Changes the given options of a job, and puts those in reset back to their defaults';

CREATE FUNCTION sync_create_group(
    job_group text,
    schedule text DEFAULT NULL,
    decision text DEFAULT NULL,
    timeout interval DEFAULT NULL,
    time_zone text DEFAULT NULL,
    atomic boolean DEFAULT true,
    root text DEFAULT NULL,
    delete_instance_if_not_exists boolean DEFAULT false,
    replace boolean DEFAULT false,
    enabled boolean DEFAULT NULL,
    max_age interval DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_create_group IS 'Defines a group of jobs that run together';

CREATE FUNCTION sync_alter_group(
    job_group text,
    schedule text DEFAULT NULL,
    decision text DEFAULT NULL,
    timeout interval DEFAULT NULL,
    time_zone text DEFAULT NULL,
    atomic boolean DEFAULT NULL,
    root text DEFAULT NULL,
    delete_instance_if_not_exists boolean DEFAULT NULL,
    reset text DEFAULT NULL,
    enabled boolean DEFAULT NULL,
    max_age interval DEFAULT NULL,
    owner text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_alter_group IS
    'Changes the given options of a group, and puts those in reset back to their defaults';

CREATE FUNCTION sync_add_tables(
    source text,
    target_schema text,
    tables text DEFAULT NULL,
    except_tables text DEFAULT NULL,
    mode text DEFAULT NULL,
    schedule text DEFAULT NULL,
    job_group text DEFAULT NULL,
    new_tables text DEFAULT NULL,
    naming text DEFAULT NULL,
    indexes text DEFAULT NULL,
    synced_at text DEFAULT NULL,
    constants jsonb DEFAULT NULL,
    except_columns text DEFAULT NULL,
    transform jsonb DEFAULT NULL,
    on_delete text DEFAULT NULL,
    on_bad_row text DEFAULT NULL,
    on_schema_change text DEFAULT NULL,
    invalid_char text DEFAULT NULL,
    max_delete_percent numeric DEFAULT NULL,
    max_age interval DEFAULT NULL,
    recheck_every interval DEFAULT NULL,
    later_only boolean DEFAULT false
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_add_tables IS 'Keeps a group with a job for each table of a source';

CREATE FUNCTION sync_set_table(
    target text,
    delete_mode text DEFAULT NULL,
    schedule text DEFAULT NULL,
    decision text DEFAULT NULL,
    timeout interval DEFAULT NULL,
    reset text DEFAULT NULL,
    max_age interval DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_set_table IS 'Sets options for all jobs that fill a table';

CREATE FUNCTION sync_run(
    name text,
    if_due boolean DEFAULT false,
    recheck boolean DEFAULT false,
    allow_deletes boolean DEFAULT false,
    dry_run boolean DEFAULT false
) RETURNS SETOF sync_result LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_run IS 'Runs a job or group in this transaction';

CREATE FUNCTION sync_start(name text, allow_deletes boolean DEFAULT false)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_start IS 'Starts a job or group in a background worker';

DO $$
DECLARE
    old record;
    privilege record;
BEGIN
    FOR old IN
        SELECT p.oid::regprocedure AS function, r.proowner, r.proacl
        FROM tablesync.replaced_function r JOIN pg_proc p USING (proname)
        WHERE p.probin = 'MODULE_PATHNAME'
    LOOP
        EXECUTE format('ALTER FUNCTION %s OWNER TO %s', old.function, old.proowner::regrole);
        CONTINUE WHEN old.proacl IS NULL;
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', old.function);
        FOR privilege IN SELECT * FROM aclexplode(old.proacl) LOOP
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s %s', old.function,
                CASE privilege.grantee WHEN 0 THEN 'PUBLIC' ELSE privilege.grantee::regrole::text END,
                CASE WHEN privilege.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        -- pg_dump leaves out privileges that it takes for the extension's own.
        DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid = old.function;
    END LOOP;
END $$;
DROP TABLE tablesync.replaced_function;

-- The wrapper. Whoever could add a MySQL source still can.

CREATE FUNCTION tablesync.tablesync_fdw_handler() RETURNS fdw_handler LANGUAGE c AS 'MODULE_PATHNAME';
CREATE FUNCTION tablesync.tablesync_fdw_validator(text[], oid) RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION tablesync.tablesync_fdw_handler IS 'The handler of tablesync_fdw';
COMMENT ON FUNCTION tablesync.tablesync_fdw_validator IS 'Checks the options of tablesync_fdw';
CREATE FOREIGN DATA WRAPPER tablesync_fdw
    HANDLER tablesync.tablesync_fdw_handler VALIDATOR tablesync.tablesync_fdw_validator;
COMMENT ON FOREIGN DATA WRAPPER tablesync_fdw IS 'Reads MySQL, MariaDB and SQL Server';

DO $$
DECLARE
    role text;
BEGIN
    FOR role IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_catalog.pg_foreign_data_wrapper, pg_catalog.aclexplode(fdwacl)
        WHERE fdwname = 'mysql_fdw' AND grantee <> fdwowner
    LOOP
        EXECUTE 'GRANT USAGE ON FOREIGN DATA WRAPPER tablesync_fdw TO ' || role;
    END LOOP;
    DELETE FROM pg_init_privs WHERE classoid = 'pg_foreign_data_wrapper'::regclass
        AND objoid = (SELECT oid FROM pg_foreign_data_wrapper WHERE fdwname = 'tablesync_fdw');
END $$;

-- New functions, and the views

CREATE FUNCTION sync_acknowledge(name text) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_acknowledge IS 'Accepts the pending schema changes of a job or group';

CREATE FUNCTION sync_export(name text DEFAULT NULL) RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_export IS 'Returns SQL that defines a job, a group or all of them again';

-- These two get more columns. The views use the old ones until they are replaced.
ALTER FUNCTION tablesync.job_state RENAME TO old_job_state;
ALTER FUNCTION tablesync.activities RENAME TO old_activities;

CREATE FUNCTION tablesync.job_state(job text)
RETURNS TABLE (
    next_run timestamptz, consecutive_failures integer, is_running boolean, max_age interval
) LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'tablesync_job_state';
COMMENT ON FUNCTION tablesync.job_state IS 'Internal: the schedule and failures of a job';

CREATE FUNCTION tablesync.activities()
RETURNS TABLE (
    job text, instance text, pid integer, run_id bigint, started_by text, phase text,
    started_at timestamptz, rows_read bigint, percent numeric, waiting_for integer
) LANGUAGE c ROWS 4 AS 'MODULE_PATHNAME', 'tablesync_activities';
COMMENT ON FUNCTION tablesync.activities IS 'Internal: your running jobs';

CREATE TABLE tablesync.reject (
    job text NOT NULL,
    instance text NOT NULL,
    key jsonb NOT NULL,
    column_name text,
    error text NOT NULL,
    sqlstate text NOT NULL,
    first_seen timestamptz NOT NULL,
    last_seen timestamptz NOT NULL,
    found_by text NOT NULL, -- what the next run asks the source for: the key, the cursor, or neither
    source_values text NOT NULL -- of that key or cursor
);
CREATE INDEX reject_job ON tablesync.reject (job, instance);
ALTER TABLE tablesync.reject REPLICA IDENTITY FULL;
SELECT pg_catalog.pg_extension_config_dump('tablesync.reject', '');

CREATE VIEW sync_rejects WITH (security_barrier) AS
SELECT job, nullif(instance, '') AS instance, key, column_name, error, sqlstate, first_seen, last_seen
FROM tablesync.reject JOIN tablesync.current_definition ON name = job
WHERE tablesync.may_see(owner);
COMMENT ON VIEW sync_rejects IS 'The bad rows that your jobs have set aside';
GRANT SELECT ON sync_rejects TO PUBLIC;

-- Targets that someone else than a run has written. A restore makes every job compare anyway, so
-- this is not dumped.
CREATE TABLE tablesync.outside_write (relation oid NOT NULL);
CREATE INDEX outside_write_relation ON tablesync.outside_write (relation);
ALTER TABLE tablesync.outside_write REPLICA IDENTITY FULL;

CREATE FUNCTION tablesync.note_write() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_note_write';
COMMENT ON FUNCTION tablesync.note_write IS 'Internal: notes a write to a target';
REVOKE EXECUTE ON FUNCTION tablesync.note_write FROM PUBLIC;

CREATE FUNCTION tablesync.log_state(source text) RETURNS TABLE (retained_bytes bigint, problem text)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'tablesync_log_state';
COMMENT ON FUNCTION tablesync.log_state IS 'Internal: asks a source about its log';

CREATE VIEW sync_sources WITH (security_barrier) AS
SELECT
    name AS source,
    CASE fdwname WHEN 'postgres_fdw' THEN 'postgresql' WHEN 'mysql_fdw' THEN 'mysql' ELSE o ->> 'driver' END AS kind,
    concat(
        coalesce(o ->> 'host', o ->> 'hostaddr', o ->> 'service'),
        ':' || (o ->> 'port'), '/' || (o ->> 'dbname')) AS address,
    remote_schema,
    capture,
    retained_bytes,
    CASE capture WHEN 'log' THEN state.problem ELSE (
        SELECT CASE WHEN sqlstate LIKE '08%' THEN 'the last run could not reach it'
            WHEN sqlstate LIKE '28%' THEN 'the last run could not log in' END
        FROM tablesync.definition d, LATERAL (
            SELECT started_at, sqlstate, error FROM tablesync.run
            WHERE job = d.name AND status IN ('succeeded', 'failed')
            ORDER BY started_at DESC LIMIT 1) last
        WHERE (effective ->> 'server' = s.name OR starts_with(effective ->> 'source', quote_ident(s.name) || '.'))
            AND (error IS NULL OR strpos(error, 'source "' || s.name || '"') > 0)
        ORDER BY started_at DESC LIMIT 1
    ) END AS problem
FROM tablesync.source s
    JOIN pg_catalog.pg_foreign_server f ON srvname = name
    JOIN pg_catalog.pg_foreign_data_wrapper w ON w.oid = srvfdw
    LEFT JOIN tablesync.log_state(name) state ON true,
    LATERAL (
        SELECT jsonb_object_agg(option_name, option_value) AS o
        FROM pg_catalog.pg_options_to_table(srvoptions)) options
WHERE pg_catalog.pg_has_role('pg_monitor', 'USAGE') OR pg_catalog.has_server_privilege(f.oid, 'USAGE');
COMMENT ON VIEW sync_sources IS 'The sources that you may use';
GRANT SELECT ON sync_sources TO PUBLIC;

CREATE OR REPLACE VIEW sync_jobs WITH (security_barrier) AS
SELECT
    name AS job,
    effective ->> 'source' AS source,
    effective ->> 'target' AS target,
    effective ->> 'mode' AS mode,
    effective ->> 'query' AS query,
    effective ->> 'server' AS server,
    effective ->> 'filter' AS filter,
    effective ->> 'columns' AS columns,
    effective ->> 'except_columns' AS except_columns,
    effective ->> 'key' AS key,
    effective ->> 'transport' AS transport,
    effective ->> 'cursor' AS cursor,
    effective ->> 'start_value' AS start_value,
    effective ->> 'comparator' AS comparator,
    effective ->> 'lookback' AS lookback,
    (effective ->> 'max_rows')::bigint AS max_rows,
    (effective ->> 'chunk_size')::bigint AS chunk_size,
    effective ->> 'cleanup' AS cleanup,
    effective ->> 'on_delete' AS on_delete,
    effective ->> 'update_columns' AS update_columns,
    (effective ->> 'invert_update_columns')::boolean AS invert_update_columns,
    effective ->> 'track_columns' AS track_columns,
    effective ->> 'period_columns' AS period_columns,
    (effective ->> 'constants')::jsonb AS constants,
    (effective ->> 'truncate_text')::boolean AS truncate_text,
    effective ->> 'invalid_char' AS invalid_char,
    effective ->> 'on_schema_change' AS on_schema_change,
    effective ->> 'after_sql' AS after_sql,
    (effective ->> 'verify_count')::boolean AS verify_count,
    (effective ->> 'max_delete_percent')::numeric AS max_delete_percent,
    effective ->> 'schedule' AS schedule,
    effective ->> 'decision' AS decision,
    (effective ->> 'timeout')::interval AS timeout,
    effective ->> 'time_zone' AS time_zone,
    (effective ->> 'retries')::integer AS retries,
    (effective ->> 'enabled')::boolean AS enabled,
    effective ->> 'job_group' AS job_group,
    owner,
    (SELECT watermark FROM tablesync.position WHERE job = name AND instance = '') AS watermark,
    coalesce(effective ->> 'naming', 'keep') AS naming,
    (effective ->> 'rename')::jsonb AS rename,
    (effective ->> 'transform')::jsonb AS transform,
    effective ->> 'synced_at' AS synced_at,
    coalesce(effective ->> 'indexes', 'key') AS indexes,
    coalesce(effective ->> 'on_bad_row', 'fail') AS on_bad_row,
    (effective ->> 'max_age')::interval AS max_age,
    (effective ->> 'recheck_every')::interval AS recheck_every
FROM tablesync.current_definition
WHERE kind = 'job' AND tablesync.may_see(owner);

CREATE OR REPLACE VIEW sync_groups WITH (security_barrier) AS
SELECT
    name AS job_group,
    effective ->> 'schedule' AS schedule,
    effective ->> 'decision' AS decision,
    (effective ->> 'timeout')::interval AS timeout,
    effective ->> 'time_zone' AS time_zone,
    (effective ->> 'atomic')::boolean AS atomic,
    effective ->> 'root' AS root,
    (effective ->> 'delete_instance_if_not_exists')::boolean AS delete_instance_if_not_exists,
    owner,
    coalesce((effective ->> 'enabled')::boolean, true) AS enabled,
    (effective ->> 'max_age')::interval AS max_age
FROM tablesync.current_definition
WHERE kind = 'group' AND tablesync.may_see(owner);

CREATE OR REPLACE VIEW sync_tables WITH (security_barrier) AS
SELECT
    target,
    coalesce(options ->> 'delete_mode', 'off') AS delete_mode,
    options ->> 'schedule' AS schedule,
    options ->> 'decision' AS decision,
    (options ->> 'timeout')::interval AS timeout,
    coalesce(new_name, owner) AS owner,
    (options ->> 'max_age')::interval AS max_age
FROM tablesync.table_setting LEFT JOIN tablesync.renamed_role ON stored_name = owner
WHERE tablesync.may_see(coalesce(new_name, owner)) OR target IN (SELECT target FROM sync_jobs);

CREATE OR REPLACE VIEW sync_runs WITH (security_barrier) AS
(SELECT
    run_id,
    job,
    CASE WHEN status <> 'running' OR tablesync.is_live(worker) THEN status ELSE 'interrupted' END
        AS status,
    rows_read, rows_inserted, rows_updated, rows_deleted, values_changed,
    CASE WHEN is_own THEN watermark END AS watermark,
    duration, started_at, finished_at, started_by, nullif(instance, '') AS instance,
    -- A strategy can hold a cursor's value, or the error that reading a log gave.
    CASE
        WHEN is_own THEN strategy
        WHEN strategy !~ '^read (rows with|the query from|all rows up to) '
        THEN regexp_replace(strategy, '(?<=change capture was of no use).*', '')
    END AS strategy,
    bytes_read,
    CASE WHEN is_own THEN error END AS error,
    sqlstate, rows_rejected
FROM tablesync.run, LATERAL (
    SELECT tablesync.may_see(coalesce(
        (SELECT pg_catalog.jsonb_object_agg(stored_name, new_name) FROM tablesync.renamed_role) ->> owner,
        owner)) AS is_own) rights
-- In this form the planner expects to keep every row, and so prefers the key's order to a sort.
WHERE nullif(pg_catalog.pg_has_role('pg_monitor', 'USAGE') OR is_own, false) IS NOT NULL
ORDER BY run_id DESC)
UNION ALL
-- A run in a caller's transaction is logged only when that commits. The two parts are merged in
-- order only if their types are the same.
SELECT
    run_id, job, 'running', rows_read, 0::bigint, 0::bigint, 0::bigint, 0::bigint, NULL, NULL,
    started_at, NULL, started_by, nullif(instance, ''), NULL, 0::bigint, NULL, NULL, 0::bigint
FROM tablesync.activities() a
WHERE NOT EXISTS (SELECT FROM tablesync.run r WHERE r.run_id = a.run_id AND r.job = a.job)
ORDER BY run_id DESC;

CREATE OR REPLACE VIEW sync_status WITH (security_barrier) AS
SELECT
    name AS job,
    health,
    last_success,
    next_run,
    consecutive_failures,
    (
        SELECT error FROM tablesync.run
        WHERE job = name AND error IS NOT NULL AND consecutive_failures > 0
            AND tablesync.may_see(d.owner)
        ORDER BY started_at DESC LIMIT 1
    ) AS last_error,
    effective ->> 'target' AS target,
    effective ->> 'job_group' AS job_group,
    age,
    rows_rejected,
    health IN ('failing', 'late', 'drifted') OR rows_rejected > 0 AS needs_attention
FROM tablesync.current_definition d,
    tablesync.job_state(name),
    LATERAL (
        SELECT
            max(last_success) AS last_success,
            clock_timestamp() - max(coalesce(snapshot_at, last_success)) AS age
        FROM tablesync.position WHERE job = name) successes,
    LATERAL (SELECT count(*) AS rows_rejected FROM tablesync.reject WHERE job = name) rejects,
    LATERAL (
        SELECT effective ->> 'enabled' = 'false' OR EXISTS (
            SELECT FROM tablesync.definition g
            WHERE g.name = d.effective ->> 'job_group' AND g.effective ->> 'enabled' = 'false'
        ) AS is_paused) pause,
    LATERAL (
        SELECT CASE
            WHEN consecutive_failures > 0 AND NOT is_paused THEN 'failing'
            WHEN coalesce(age, clock_timestamp() - defined_at) > max_age THEN 'late'
            WHEN is_paused THEN 'paused'
            WHEN next_run < now() - interval '1 minute' AND NOT is_running THEN 'late'
            WHEN EXISTS (
                SELECT FROM tablesync.schema_change WHERE job = d.name AND stands AND NOT acknowledged
            ) THEN 'drifted'
            WHEN last_success IS NULL THEN 'never run'
            ELSE 'ok'
        END AS health
        OFFSET 0) verdict
WHERE kind = 'job' AND (pg_catalog.pg_has_role('pg_monitor', 'USAGE') OR tablesync.may_see(owner));

CREATE OR REPLACE VIEW sync_progress AS
SELECT
    job,
    pid,
    phase,
    rows_read,
    round(percent, 1) AS percent,
    (rows_read / seconds)::bigint AS rows_per_second,
    make_interval(secs => ceil(seconds * (100 - percent) / nullif(percent, 0))) AS eta,
    '[' || rpad(repeat('#', coalesce(floor(percent / 5), 0)::integer), 20, '.') || ']' AS bar,
    run_id,
    nullif(instance, '') AS instance,
    coalesce((pg_catalog.pg_blocking_pids(pid))[1], nullif(waiting_for, 0)) AS waiting_for
FROM tablesync.activities(),
    greatest(extract(epoch FROM clock_timestamp() - started_at), 0.001) AS seconds;

DROP FUNCTION tablesync.old_job_state, tablesync.old_activities;

CREATE VIEW sync_schema_changes WITH (security_barrier) AS
SELECT
    job,
    CASE d.kind WHEN 'job' THEN effective ->> 'job_group' ELSE job_group END AS job_group,
    at, change, c.name, detail,
    stands AND NOT acknowledged AS pending
FROM tablesync.schema_change c JOIN tablesync.current_definition d ON d.name = coalesce(
    (SELECT j.name FROM tablesync.definition j WHERE j.name = job), job_group)
WHERE tablesync.may_see(owner);
COMMENT ON VIEW sync_schema_changes IS 'How the sources of your jobs have changed';
GRANT SELECT ON sync_schema_changes TO PUBLIC;

-- Stored jobs

UPDATE tablesync.definition d SET has_inherited = true FROM tablesync.table_setting s
WHERE s.target = effective ->> 'target'
    AND pg_has_role(to_regrole(quote_ident(s.owner)), to_regrole(quote_ident(d.owner)), 'USAGE');

UPDATE tablesync.definition SET effective = effective || '{"cleanup": "delete"}'
WHERE effective ->> 'cleanup' = 'truncate' AND NOT given ? 'cleanup';

-- The tables of tds_fdw are now read directly, where a filter would be taken for T-SQL.
UPDATE tablesync.definition
SET given = given || '{"transport": "fdw"}', effective = effective || '{"transport": "fdw"}'
WHERE effective ? 'filter' AND EXISTS (
    SELECT FROM pg_foreign_table JOIN pg_foreign_server s ON s.oid = ftserver
        JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw JOIN pg_proc p ON p.oid = fdwhandler
    WHERE proname = 'tds_fdw_handler' AND ftrelid = to_regclass(effective ->> 'source'));

-- The next run compares all rows, which also mends what 0.1.0 may have missed.
UPDATE tablesync.position SET horizon = '{}';

UPDATE tablesync.position SET kept_rows = true
FROM tablesync.definition d
WHERE d.name = job AND (
    effective ->> 'on_delete' = 'mark'
    OR effective ->> 'mode' IN ('append', 'upsert') AND NOT EXISTS (
        SELECT FROM tablesync.table_setting
        WHERE target = effective ->> 'target' AND options ->> 'delete_mode' <> 'off'));

DELETE FROM tablesync.turn t WHERE NOT EXISTS (
    SELECT FROM tablesync.position p JOIN tablesync.definition ON name = job
    WHERE effective ->> 'target' = t.target AND p.instance = t.instance);

-- A cursor that was only there by default goes. One that another option asked for stays, as does
-- the integer key of an append, whose owner may prune old rows.
SET LOCAL client_min_messages = notice;
DO $$
DECLARE
    kept text[];
    dropped text[];
BEGIN
    SELECT array_agg(name ORDER BY name) FILTER (WHERE stays),
        array_agg(name ORDER BY name) FILTER (WHERE NOT stays)
    INTO kept, dropped
    FROM tablesync.definition, LATERAL (
        SELECT given ?| '{start_value, comparator, lookback, max_rows}'
            OR effective ->> 'mode' = 'append' AND EXISTS (
                SELECT FROM pg_attribute, format_type(atttypid, atttypmod) type
                WHERE attrelid IN (to_regclass(effective ->> 'source'), to_regclass(effective ->> 'target'))
                    AND lower(effective ->> 'cursor') IN (lower(attname), lower(quote_ident(attname)))
                    AND type ~ '^(smallint|integer|bigint|numeric\(\d+,0\))$') AS stays) rule
    WHERE kind = 'job' AND NOT given ? 'cursor' AND effective ->> 'cursor' <> 'none';

    -- 'auto' now chooses by other rules, so the column that it found is written down too.
    UPDATE tablesync.definition
    SET given = given || jsonb_build_object('cursor', effective ->> 'cursor')
    WHERE name = ANY (kept)
        OR effective ->> 'cursor' <> 'none' AND given ->> 'cursor' ~* '^\s*auto\s*$';

    UPDATE tablesync.definition
    SET effective = effective - 'lookback' - 'start_value' || '{"cursor": "none"}'
    WHERE name = ANY (dropped);
    UPDATE tablesync.position SET watermark = NULL, bookmark = '' WHERE job = ANY (dropped);

    IF dropped IS NOT NULL THEN
        RAISE NOTICE 'these jobs no longer have a cursor, and now see every change: %',
            array_to_string(dropped, ', ')
        USING HINT = 'To give one a cursor again, call sync_alter_job(job, cursor => ''column''). '
            'A job needs one if its source has several rows for a key.';
    END IF;
    IF kept IS NOT NULL THEN
        RAISE NOTICE 'these jobs keep their cursor, as if it had been given: %',
            array_to_string(kept, ', ')
        USING HINT = 'For one to see every change, call sync_alter_job(job, reset => ''cursor''), '
            'and also reset its start_value, comparator, lookback and max_rows.';
    END IF;
END $$;

CREATE FUNCTION tablesync.plan_as_of(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'tablesync_plan_as_of';
COMMENT ON FUNCTION tablesync.plan_as_of IS 'Internal: lets sync_as_of use the table''s indexes';

ALTER FUNCTION sync_as_of SUPPORT tablesync.plan_as_of;

CREATE INDEX definition_scheduled ON tablesync.definition (name)
WHERE effective ->> 'schedule' <> 'manual';
CREATE INDEX run_troubled ON tablesync.run (job)
WHERE retry >= 0 AND status IN ('running', 'failed', 'interrupted');
