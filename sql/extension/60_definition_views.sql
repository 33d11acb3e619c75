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
    owner,
    coalesce((effective ->> 'enabled')::boolean, true) AS enabled,
    (effective ->> 'max_age')::interval AS max_age
FROM tablesync.current_definition
WHERE kind = 'group' AND tablesync.may_see(owner);
COMMENT ON VIEW sync_groups IS 'Your groups';

CREATE VIEW sync_tables WITH (security_barrier) AS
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
COMMENT ON VIEW sync_tables IS 'What sync_set_table has set for your targets';

GRANT SELECT ON sync_jobs, sync_groups, sync_tables TO PUBLIC;

