-- What lets jobs follow changes: in their sources, and in the names of their owners.

CREATE TABLE tablesync.known_shape (
    job text PRIMARY KEY,
    facts jsonb NOT NULL,
    seen_columns jsonb NOT NULL, -- the source's, when the job last looked
    stored_columns jsonb NOT NULL -- the target's, as the last run left them
);

CREATE TABLE tablesync.known_target (
    target text PRIMARY KEY,
    key text, -- the columns of the key that a run gave the table; NULL if no run made the table
    plain jsonb NOT NULL, -- the name of each index for indexes => 'all', by its columns
    raw_columns text NOT NULL DEFAULT '' -- those that a run has filled without a transform
);

CREATE TABLE tablesync.schema_change (
    job text, -- NULL for a new table without a job
    job_group text,
    at timestamptz NOT NULL,
    change text NOT NULL,
    name text NOT NULL,
    detail text NOT NULL,
    stands boolean NOT NULL, -- its cause is still there
    acknowledged boolean NOT NULL
);
CREATE INDEX schema_change_job ON tablesync.schema_change (job);

CREATE TABLE tablesync.table_rule (
    job_group text NOT NULL,
    source text NOT NULL,
    tables text NOT NULL, -- empty for all
    target_schema text NOT NULL,
    options jsonb NOT NULL,
    search_path text NOT NULL,
    given_at timestamptz NOT NULL
);

-- The tables that a group's rules have dealt with, and that are therefore not new.
CREATE TABLE tablesync.rule_table (
    job_group text,
    source text,
    name text,
    is_handled boolean NOT NULL, -- false once it is gone, so that it is new if it returns
    kept_options jsonb NOT NULL DEFAULT '{}', -- of a job that a rule has dropped
    PRIMARY KEY (job_group, source, name)
);

-- The OID behind each owner's name, which shows a renamed role. It is not dumped, but filled again.
CREATE TABLE tablesync.role (name text NOT NULL, id oid NOT NULL);

-- These have no key, and a publication of all tables would refuse their updates.
ALTER TABLE tablesync.schema_change REPLICA IDENTITY FULL;
ALTER TABLE tablesync.table_rule REPLICA IDENTITY FULL;
ALTER TABLE tablesync.role REPLICA IDENTITY FULL;

SELECT pg_catalog.pg_extension_config_dump('tablesync.known_shape', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.known_target', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.schema_change', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.table_rule', '');
SELECT pg_catalog.pg_extension_config_dump('tablesync.rule_table', '');

CREATE FUNCTION tablesync.remember_owner() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_remember_owner';
COMMENT ON FUNCTION tablesync.remember_owner IS 'Internal: notes the OID of an owner';
REVOKE EXECUTE ON FUNCTION tablesync.remember_owner FROM PUBLIC;

CREATE TRIGGER remember_owner AFTER INSERT OR UPDATE OF owner ON tablesync.definition
FOR EACH ROW EXECUTE FUNCTION tablesync.remember_owner();
CREATE TRIGGER remember_owner AFTER INSERT ON tablesync.table_setting
FOR EACH ROW EXECUTE FUNCTION tablesync.remember_owner();

CREATE VIEW tablesync.renamed_role AS
SELECT DISTINCT ON (name) name AS stored_name, rolname::text COLLATE "default" AS new_name
FROM tablesync.role JOIN pg_catalog.pg_roles ON oid = id
WHERE rolname <> name;

-- The definitions, with the names that their owners have now.
CREATE VIEW tablesync.current_definition AS
SELECT name, kind, coalesce(new_name, owner) AS owner, given, effective, search_path, defined_at
FROM tablesync.definition LEFT JOIN tablesync.renamed_role ON stored_name = owner;

