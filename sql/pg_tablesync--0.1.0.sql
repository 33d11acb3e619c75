\echo Use "CREATE EXTENSION pg_tablesync" to load this file. \quit

CREATE SCHEMA tablesync;
COMMENT ON SCHEMA tablesync IS 'Catalog of pg_tablesync. USAGE on it lets a role define and run jobs.';

-- Roles and relations are stored by name: a dangling OID would be restored as a number. There
-- are no foreign keys, so that a parallel restore can load the tables in any order.

CREATE TABLE tablesync.source (
    name text PRIMARY KEY,
    remote_schema text NOT NULL,
    sslmode text NOT NULL -- for MySQL, whose wrapper has no such option
);

CREATE TABLE tablesync.source_table (
    source text,
    name text,
    is_view boolean NOT NULL,
    PRIMARY KEY (source, name)
);

CREATE TABLE tablesync.definition (
    name text PRIMARY KEY,
    kind text NOT NULL CHECK (kind IN ('job', 'group')),
    owner text NOT NULL,
    given jsonb NOT NULL, -- the arguments, as text
    effective jsonb NOT NULL, -- with defaults and detected values
    search_path text NOT NULL,
    defined_at timestamptz NOT NULL
);
CREATE INDEX definition_target ON tablesync.definition ((effective ->> 'target'));
CREATE INDEX definition_group ON tablesync.definition ((effective ->> 'job_group'));

CREATE TABLE tablesync.table_setting (
    target text PRIMARY KEY,
    owner text NOT NULL,
    options jsonb NOT NULL
);

CREATE TABLE tablesync.position (
    job text,
    instance text, -- empty for a job without instances
    watermark text,
    bookmark text NOT NULL,
    columns text NOT NULL,
    had_rows boolean NOT NULL,
    starts_over boolean NOT NULL,
    last_success timestamptz,
    horizon jsonb NOT NULL,
    PRIMARY KEY (job, instance)
);

CREATE TABLE tablesync.turn (
    target text,
    instance text,
    taken_at timestamptz NOT NULL,
    PRIMARY KEY (target, instance)
);

CREATE SEQUENCE tablesync.run_id;
CREATE SEQUENCE tablesync.worker_id;

CREATE TABLE tablesync.run (
    run_id bigint,
    job text,
    instance text,
    owner text NOT NULL,
    started_by text NOT NULL,
    status text NOT NULL,
    was_fresh boolean NOT NULL,
    retry integer NOT NULL,
    worker bigint,
    pid integer,
    rows_read bigint NOT NULL,
    rows_inserted bigint NOT NULL,
    rows_updated bigint NOT NULL,
    rows_deleted bigint NOT NULL,
    values_changed bigint NOT NULL,
    bytes_read bigint NOT NULL,
    watermark text,
    started_at timestamptz NOT NULL,
    finished_at timestamptz,
    duration interval,
    strategy text,
    error text,
    sqlstate text,
    PRIMARY KEY (run_id, job, instance)
);
CREATE INDEX run_history ON tablesync.run (job, started_at);
CREATE INDEX run_running ON tablesync.run (job) WHERE status = 'running';

SELECT pg_catalog.pg_extension_config_dump('tablesync.source', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.source_table', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.definition', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.table_setting', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.position', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.turn', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.run', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.run_id', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.worker_id', '');

CREATE FUNCTION tablesync.wake_scheduler() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_wake_scheduler';
COMMENT ON FUNCTION tablesync.wake_scheduler IS 'Internal: tells the scheduler of a changed job';

CREATE TRIGGER wake_scheduler AFTER INSERT OR UPDATE OR DELETE ON tablesync.definition
EXECUTE FUNCTION tablesync.wake_scheduler();
CREATE TRIGGER wake_scheduler AFTER INSERT OR UPDATE OR DELETE ON tablesync.table_setting
EXECUTE FUNCTION tablesync.wake_scheduler();

CREATE FUNCTION sync_add_source(
    name text, uri text, remote_schema text DEFAULT NULL, replace boolean DEFAULT false
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_add_source IS
    'Connects to a PostgreSQL or MySQL database, and makes a schema of foreign tables for it';

CREATE FUNCTION sync_refresh_source(name text) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_refresh_source IS 'Picks up the new and changed tables of a source';

CREATE FUNCTION sync_drop_source(name text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_drop_source IS 'Drops a source that no job uses';

-- NULL stands for an argument that was left out. The library knows the defaults, and reads
-- the arguments by their names.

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
    replace boolean DEFAULT false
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
    reset text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_alter_job IS
    'Changes the given options of a job, and puts those in reset back to their defaults';

CREATE FUNCTION sync_drop_job(job text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_drop_job IS 'Drops a job, and leaves its target';

CREATE FUNCTION sync_reset(
    job text, watermark anycompatible DEFAULT NULL::text, instance text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_reset IS 'Moves the watermark of a job, or makes the job start over';

CREATE FUNCTION sync_create_group(
    job_group text,
    schedule text DEFAULT NULL,
    decision text DEFAULT NULL,
    timeout interval DEFAULT NULL,
    time_zone text DEFAULT NULL,
    atomic boolean DEFAULT true,
    root text DEFAULT NULL,
    delete_instance_if_not_exists boolean DEFAULT false,
    replace boolean DEFAULT false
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
    reset text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_alter_group IS
    'Changes the given options of a group, and puts those in reset back to their defaults';

CREATE FUNCTION sync_drop_group(job_group text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_drop_group IS 'Drops a group and its jobs, and leaves their targets';

CREATE FUNCTION sync_add_tables(
    source text,
    target_schema text,
    tables text DEFAULT NULL,
    except_tables text DEFAULT NULL,
    mode text DEFAULT NULL,
    schedule text DEFAULT NULL,
    job_group text DEFAULT NULL
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_add_tables IS 'Makes a group with a job for each table of a source';

CREATE FUNCTION sync_set_table(
    target text,
    delete_mode text DEFAULT NULL,
    schedule text DEFAULT NULL,
    decision text DEFAULT NULL,
    timeout interval DEFAULT NULL,
    reset text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_set_table IS 'Sets options for all jobs that fill a table';

CREATE TYPE sync_result AS (
    run_id bigint,
    job text,
    status text,
    rows_read bigint,
    rows_inserted bigint,
    rows_updated bigint,
    rows_deleted bigint,
    values_changed bigint,
    watermark text,
    duration interval
);
COMMENT ON TYPE sync_result IS 'What a run did for one job';

CREATE FUNCTION sync_run(name text, if_due boolean DEFAULT false, recheck boolean DEFAULT false)
RETURNS SETOF sync_result LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_run IS 'Runs a job or group in this transaction';

CREATE FUNCTION sync_get(job_group text, instance anycompatible, sync_mode text DEFAULT 'on')
RETURNS SETOF sync_result LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_get IS 'Brings one instance of a group up to date';

CREATE FUNCTION sync_start(name text) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_start IS 'Starts a job or group in a background worker';

CREATE FUNCTION sync_wait(run_id bigint, timeout interval DEFAULT NULL)
RETURNS SETOF sync_result LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_wait IS 'Waits for a run to end, and returns its results';

CREATE FUNCTION sync_cancel(name text) RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_cancel IS 'Cancels the running run of a job or group';

CREATE FUNCTION sync_diff(job text) RETURNS TABLE (key jsonb, difference text, columns text[])
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_diff IS 'Lists the rows in which the target of a job differs from its source';

CREATE FUNCTION sync_as_of(history_table anyelement, at timestamptz) RETURNS SETOF anyelement
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_as_of IS 'The rows of a history table as they stood at a given time';

CREATE FUNCTION tablesync.row_version(oid, tid, xid) RETURNS bigint
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'tablesync_row_version';
COMMENT ON FUNCTION tablesync.row_version IS
    'Internal: a digest of where and by whom a row was written';


CREATE FUNCTION tablesync.lent_rows() RETURNS SETOF record
LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_lent_rows';
COMMENT ON FUNCTION tablesync.lent_rows IS
    'Internal: the staged rows of a run, for a Citus target';
CREATE FUNCTION tablesync.may_see(owner text) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'tablesync_may_see';
COMMENT ON FUNCTION tablesync.may_see IS 'Internal: whether you act for this owner';

CREATE VIEW sync_jobs WITH (security_barrier) AS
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
    (SELECT watermark FROM tablesync.position WHERE job = name AND instance = '') AS watermark
FROM tablesync.definition
WHERE kind = 'job' AND tablesync.may_see(owner);
COMMENT ON VIEW sync_jobs IS 'Your jobs, with defaults and detected values filled in';

CREATE VIEW sync_groups WITH (security_barrier) AS
SELECT
    name AS job_group,
    effective ->> 'schedule' AS schedule,
    effective ->> 'decision' AS decision,
    (effective ->> 'timeout')::interval AS timeout,
    effective ->> 'time_zone' AS time_zone,
    (effective ->> 'atomic')::boolean AS atomic,
    effective ->> 'root' AS root,
    (effective ->> 'delete_instance_if_not_exists')::boolean AS delete_instance_if_not_exists,
    owner
FROM tablesync.definition
WHERE kind = 'group' AND tablesync.may_see(owner);
COMMENT ON VIEW sync_groups IS 'Your groups';

CREATE VIEW sync_tables WITH (security_barrier) AS
SELECT
    target,
    coalesce(options ->> 'delete_mode', 'off') AS delete_mode,
    options ->> 'schedule' AS schedule,
    options ->> 'decision' AS decision,
    (options ->> 'timeout')::interval AS timeout,
    owner
FROM tablesync.table_setting
WHERE tablesync.may_see(owner) OR target IN (SELECT target FROM sync_jobs);
COMMENT ON VIEW sync_tables IS 'What sync_set_table has set for your targets';

GRANT SELECT ON sync_jobs, sync_groups, sync_tables TO PUBLIC;

CREATE FUNCTION tablesync.is_live(worker bigint) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'tablesync_is_live';
COMMENT ON FUNCTION tablesync.is_live IS 'Internal: whether a worker still runs';

CREATE FUNCTION tablesync.job_state(job text)
RETURNS TABLE (next_run timestamptz, consecutive_failures integer, is_running boolean)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'tablesync_job_state';
COMMENT ON FUNCTION tablesync.job_state IS 'Internal: the schedule and failures of a job';

CREATE FUNCTION tablesync.activities()
RETURNS TABLE (
    job text, instance text, pid integer, run_id bigint, started_by text, phase text,
    started_at timestamptz, rows_read bigint, percent numeric
) LANGUAGE c ROWS 4 AS 'MODULE_PATHNAME', 'tablesync_activities';
COMMENT ON FUNCTION tablesync.activities IS 'Internal: your running jobs';

CREATE VIEW sync_runs WITH (security_barrier) AS
SELECT
    run_id,
    job,
    CASE WHEN status <> 'running' OR tablesync.is_live(worker) THEN status ELSE 'interrupted' END
        AS status,
    rows_read, rows_inserted, rows_updated, rows_deleted, values_changed, watermark, duration,
    started_at, finished_at, started_by, nullif(instance, '') AS instance, strategy, bytes_read,
    error, sqlstate
FROM tablesync.run
WHERE tablesync.may_see(owner)
UNION ALL
-- A run in a caller's transaction is logged only when that commits.
SELECT
    run_id, job, 'running', rows_read, 0, 0, 0, 0, NULL, NULL,
    started_at, NULL, started_by, nullif(instance, ''), NULL, 0, NULL, NULL
FROM tablesync.activities() a
WHERE NOT EXISTS (SELECT FROM tablesync.run r WHERE r.run_id = a.run_id AND r.job = a.job);
COMMENT ON VIEW sync_runs IS 'The runs of your jobs, failed ones included';

CREATE VIEW sync_status WITH (security_barrier) AS
SELECT
    name AS job,
    CASE
        WHEN effective ->> 'enabled' = 'false' THEN 'paused'
        WHEN consecutive_failures > 0 THEN 'failing'
        WHEN next_run < now() - interval '1 minute' AND NOT is_running THEN 'late'
        WHEN last_success IS NULL THEN 'never run'
        ELSE 'ok'
    END AS health,
    last_success,
    next_run,
    consecutive_failures,
    (
        SELECT error FROM tablesync.run
        WHERE job = name AND error IS NOT NULL AND consecutive_failures > 0
        ORDER BY started_at DESC LIMIT 1
    ) AS last_error
FROM tablesync.definition,
    tablesync.job_state(name),
    LATERAL (SELECT max(last_success) AS last_success FROM tablesync.position WHERE job = name) p
WHERE kind = 'job' AND tablesync.may_see(owner);
COMMENT ON VIEW sync_status IS 'The health of each of your jobs';

CREATE VIEW sync_progress AS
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
    nullif(instance, '') AS instance
FROM tablesync.activities(),
    greatest(extract(epoch FROM clock_timestamp() - started_at), 0.001) AS seconds;
COMMENT ON VIEW sync_progress IS 'What your running jobs are doing';

GRANT SELECT ON sync_runs, sync_status, sync_progress TO PUBLIC;
