CREATE FUNCTION tablesync.tablesync_fdw_handler() RETURNS fdw_handler LANGUAGE c AS 'MODULE_PATHNAME';
CREATE FUNCTION tablesync.tablesync_fdw_validator(text[], oid) RETURNS void LANGUAGE c STRICT AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION tablesync.tablesync_fdw_handler IS 'The handler of tablesync_fdw';
COMMENT ON FUNCTION tablesync.tablesync_fdw_validator IS 'Checks the options of tablesync_fdw';
CREATE FOREIGN DATA WRAPPER tablesync_fdw
    HANDLER tablesync.tablesync_fdw_handler VALIDATOR tablesync.tablesync_fdw_validator;
COMMENT ON FOREIGN DATA WRAPPER tablesync_fdw IS 'Reads MySQL, MariaDB and SQL Server';

