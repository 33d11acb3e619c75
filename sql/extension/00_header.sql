\echo Use "CREATE EXTENSION pg_tablesync" to load this file. \quit

CREATE SCHEMA tablesync;
COMMENT ON SCHEMA tablesync IS 'Catalog of pg_tablesync. USAGE on it lets a role define and run jobs.';

