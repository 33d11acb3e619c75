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
