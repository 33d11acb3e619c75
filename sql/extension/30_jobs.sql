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

CREATE FUNCTION sync_drop_job(job text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_drop_job IS 'Drops a job, and leaves its target';

CREATE FUNCTION sync_reset(
    job text, watermark anycompatible DEFAULT NULL::text, instance text DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_reset IS 'Moves the watermark of a job, or makes the job start over';

CREATE FUNCTION sync_acknowledge(name text) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_acknowledge IS 'Accepts the pending schema changes of a job or group';

CREATE FUNCTION sync_export(name text DEFAULT NULL) RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_export IS 'Returns SQL that defines a job, a group or all of them again';

