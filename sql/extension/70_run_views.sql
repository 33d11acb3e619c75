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
FROM tablesync.run LEFT JOIN tablesync.renamed_role ON stored_name = owner
WHERE tablesync.may_see(coalesce(new_name, owner))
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
        WHEN effective ->> 'job_group' IN (
            SELECT g.name FROM tablesync.definition g WHERE g.effective ->> 'enabled' = 'false'
        ) THEN 'paused'
        WHEN consecutive_failures > 0 THEN 'failing'
        WHEN next_run < now() - interval '1 minute' AND NOT is_running THEN 'late'
        WHEN EXISTS (
            SELECT FROM tablesync.schema_change WHERE job = d.name AND stands AND NOT acknowledged
        ) THEN 'drifted'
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
FROM tablesync.current_definition d,
    tablesync.job_state(name),
    LATERAL (SELECT max(last_success) AS last_success FROM tablesync.position WHERE job = name) p
WHERE kind = 'job' AND tablesync.may_see(owner);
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
    nullif(instance, '') AS instance
FROM tablesync.activities(),
    greatest(extract(epoch FROM clock_timestamp() - started_at), 0.001) AS seconds;
COMMENT ON VIEW sync_progress IS 'What your running jobs are doing';

GRANT SELECT ON sync_runs, sync_status, sync_progress TO PUBLIC;
