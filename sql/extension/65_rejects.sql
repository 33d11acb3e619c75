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

