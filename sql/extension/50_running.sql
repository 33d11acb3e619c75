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

CREATE FUNCTION sync_run(
    name text,
    if_due boolean DEFAULT false,
    recheck boolean DEFAULT false,
    allow_deletes boolean DEFAULT false,
    dry_run boolean DEFAULT false
) RETURNS SETOF sync_result LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_run IS 'Runs a job or group in this transaction';

CREATE FUNCTION sync_get(job_group text, instance anycompatible, sync_mode text DEFAULT 'on')
RETURNS SETOF sync_result LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_get IS 'Brings one instance of a group up to date';

CREATE FUNCTION sync_start(name text, allow_deletes boolean DEFAULT false)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_start IS 'Starts a job or group in a background worker';

CREATE FUNCTION sync_wait(run_id bigint, timeout interval DEFAULT NULL)
RETURNS SETOF sync_result LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_wait IS 'Waits for a run to end, and returns its results';

CREATE FUNCTION sync_cancel(name text) RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_cancel IS 'Cancels the running run of a job or group';

CREATE FUNCTION sync_diff(job text) RETURNS TABLE (key jsonb, difference text, columns text[])
LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_diff IS 'Lists the rows in which the target of a job differs from its source';

CREATE FUNCTION tablesync.plan_as_of(internal) RETURNS internal
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'tablesync_plan_as_of';
COMMENT ON FUNCTION tablesync.plan_as_of IS 'Internal: lets sync_as_of use the table''s indexes';

CREATE FUNCTION sync_as_of(history_table anyelement, at timestamptz) RETURNS SETOF anyelement
LANGUAGE c SUPPORT tablesync.plan_as_of AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_as_of IS 'The rows of a history table as they stood at a given time';

CREATE FUNCTION tablesync.row_version(oid, tid, xid) RETURNS bigint
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'tablesync_row_version';
COMMENT ON FUNCTION tablesync.row_version IS
    'Internal: a digest of where and by whom a row was written';


CREATE FUNCTION tablesync.lent_rows() RETURNS SETOF record
LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_lent_rows';
COMMENT ON FUNCTION tablesync.lent_rows IS
    'Internal: the staged rows of a run, for a Citus target';
