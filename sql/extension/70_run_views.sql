CREATE FUNCTION tablesync.is_live(worker bigint) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'tablesync_is_live';
COMMENT ON FUNCTION tablesync.is_live IS 'Internal: whether a worker still runs';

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

-- Members of pg_monitor see all jobs, but nothing that can hold a value of a source. A query's
-- own ORDER BY does not pass the barrier, so the view has the usual one.
CREATE VIEW sync_runs WITH (security_barrier) AS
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
COMMENT ON VIEW sync_runs IS 'The runs of your jobs, failed ones included';

CREATE VIEW sync_status WITH (security_barrier) AS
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
COMMENT ON VIEW sync_status IS 'The health of each of your jobs';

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
    nullif(instance, '') AS instance,
    coalesce((pg_catalog.pg_blocking_pids(pid))[1], nullif(waiting_for, 0)) AS waiting_for
FROM tablesync.activities(),
    greatest(extract(epoch FROM clock_timestamp() - started_at), 0.001) AS seconds;
COMMENT ON VIEW sync_progress IS 'What your running jobs are doing';

GRANT SELECT ON sync_runs, sync_status, sync_progress TO PUBLIC;
