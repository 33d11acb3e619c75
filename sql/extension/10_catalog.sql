-- Roles and relations are stored by name: a dangling OID would be restored as a number. There
-- are no foreign keys, so that a parallel restore can load the tables in any order.

CREATE TABLE tablesync.source (
    name text PRIMARY KEY,
    remote_schema text NOT NULL,
    sslmode text NOT NULL, -- for MySQL, whose wrapper has no such option
    schema_is_given boolean, -- and not taken from the URI; NULL if that is not known
    capture text NOT NULL DEFAULT 'none',
    publication text NOT NULL DEFAULT 'tablesync',
    slot text NOT NULL DEFAULT '' -- the name that ours has, or would have, on a PostgreSQL source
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
    defined_at timestamptz NOT NULL,
    has_inherited boolean NOT NULL DEFAULT false -- the settings of its target have held for it
);
CREATE INDEX definition_target ON tablesync.definition ((effective ->> 'target'));
CREATE INDEX definition_group ON tablesync.definition ((effective ->> 'job_group'));
CREATE INDEX definition_scheduled ON tablesync.definition (name)
WHERE effective ->> 'schedule' <> 'manual';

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
    kept_rows boolean NOT NULL DEFAULT false, -- the last run kept the rows that the source lacked
    origin text, -- a digest of the remote tables that the watermark came from
    snapshot_at timestamptz, -- of the last success
    captured jsonb NOT NULL DEFAULT '{}', -- its place in the source's log
    compared_at timestamptz,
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
    rows_rejected bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (run_id, job, instance)
);
CREATE INDEX run_history ON tablesync.run (job, started_at);
CREATE INDEX run_running ON tablesync.run (job) WHERE status = 'running';
CREATE INDEX run_troubled ON tablesync.run (job)
WHERE retry >= 0 AND status IN ('running', 'failed', 'interrupted');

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

-- It also notices a restore, which may run with session_replication_role = replica.
ALTER TABLE tablesync.definition ENABLE ALWAYS TRIGGER wake_scheduler;
REVOKE EXECUTE ON FUNCTION tablesync.wake_scheduler FROM PUBLIC;

CREATE FUNCTION tablesync.library_version() RETURNS text
LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_library_version';
COMMENT ON FUNCTION tablesync.library_version IS 'Internal: the version of the loaded library';

