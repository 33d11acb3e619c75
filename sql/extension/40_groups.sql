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

CREATE FUNCTION sync_drop_group(job_group text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_drop_group IS 'Drops a group and its jobs, and leaves their targets';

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

