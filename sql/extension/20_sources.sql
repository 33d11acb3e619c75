CREATE FUNCTION sync_add_source(
    name text,
    uri text,
    remote_schema text DEFAULT NULL,
    replace boolean DEFAULT false,
    capture text DEFAULT NULL,
    publication text DEFAULT NULL
) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_add_source IS
    'Connects to a PostgreSQL, MySQL or SQL Server database, and makes a schema of foreign tables for it';

CREATE FUNCTION sync_refresh_source(name text) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_refresh_source IS 'Picks up the new and changed tables of a source';

CREATE FUNCTION sync_drop_source(name text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_drop_source IS 'Drops a source that no job uses';

