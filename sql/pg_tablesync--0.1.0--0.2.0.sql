\echo Use "ALTER EXTENSION pg_tablesync UPDATE" to load this file. \quit

-- The library of 0.1.0 lacks this function, and would misread what follows.
DO $$
BEGIN
    CREATE FUNCTION tablesync.library_version() RETURNS text
    LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_library_version';
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state
    USING MESSAGE = 'the library of pg_tablesync 0.1.0 is still loaded',
        HINT = 'Restart the server if it preloads the library, or else connect again.';
END $$;
COMMENT ON FUNCTION tablesync.library_version IS 'Internal: the version of the loaded library';

-- The catalog

ALTER TABLE tablesync.source ADD schema_is_given boolean;
ALTER TABLE tablesync.position ADD kept_rows boolean NOT NULL DEFAULT false, ADD origin text;
ALTER TABLE tablesync.definition ENABLE ALWAYS TRIGGER wake_scheduler;
REVOKE EXECUTE ON FUNCTION tablesync.wake_scheduler FROM PUBLIC;

-- Functions with new arguments. Each gets the owner and the privileges of the one that it replaces.

CREATE TABLE tablesync.replaced_function AS
SELECT proname, proowner, proacl FROM pg_proc
WHERE oid IN ('sync_run(text, boolean, boolean)'::regprocedure, 'sync_start(text)'::regprocedure);

DROP FUNCTION sync_run(text, boolean, boolean), sync_start(text);

CREATE FUNCTION sync_run(
    name text,
    if_due boolean DEFAULT false,
    recheck boolean DEFAULT false,
    allow_deletes boolean DEFAULT false
) RETURNS SETOF sync_result LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_run IS 'Runs a job or group in this transaction';

CREATE FUNCTION sync_start(name text, allow_deletes boolean DEFAULT false)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION sync_start IS 'Starts a job or group in a background worker';

DO $$
DECLARE
    old record;
    privilege record;
BEGIN
    FOR old IN
        SELECT p.oid::regprocedure AS function, r.proowner, r.proacl
        FROM tablesync.replaced_function r JOIN pg_proc p USING (proname)
        WHERE p.probin = 'MODULE_PATHNAME'
    LOOP
        EXECUTE format('ALTER FUNCTION %s OWNER TO %s', old.function, old.proowner::regrole);
        CONTINUE WHEN old.proacl IS NULL;
        EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', old.function);
        FOR privilege IN SELECT * FROM aclexplode(old.proacl) LOOP
            EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s %s', old.function,
                CASE privilege.grantee WHEN 0 THEN 'PUBLIC' ELSE privilege.grantee::regrole::text END,
                CASE WHEN privilege.is_grantable THEN 'WITH GRANT OPTION' END);
        END LOOP;
        -- pg_dump leaves out privileges that it takes for the extension's own.
        DELETE FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass AND objoid = old.function;
    END LOOP;
END $$;
DROP TABLE tablesync.replaced_function;

-- Stored jobs

UPDATE tablesync.definition SET effective = effective || '{"cleanup": "delete"}'
WHERE effective ->> 'cleanup' = 'truncate' AND NOT given ? 'cleanup';

-- The next run compares all rows, which also mends what 0.1.0 may have missed.
UPDATE tablesync.position SET horizon = '{}';

UPDATE tablesync.position SET kept_rows = true
FROM tablesync.definition d
WHERE d.name = job AND (
    effective ->> 'on_delete' = 'mark'
    OR effective ->> 'mode' IN ('append', 'upsert') AND NOT EXISTS (
        SELECT FROM tablesync.table_setting
        WHERE target = effective ->> 'target' AND options ->> 'delete_mode' <> 'off'));

DELETE FROM tablesync.turn t WHERE NOT EXISTS (
    SELECT FROM tablesync.position p JOIN tablesync.definition ON name = job
    WHERE effective ->> 'target' = t.target AND p.instance = t.instance);

-- A cursor that was only there by default goes. One that another option asked for stays, as does
-- the integer key of an append, whose owner may prune old rows.
SET LOCAL client_min_messages = notice;
DO $$
DECLARE
    kept text[];
    dropped text[];
BEGIN
    SELECT array_agg(name ORDER BY name) FILTER (WHERE stays),
        array_agg(name ORDER BY name) FILTER (WHERE NOT stays)
    INTO kept, dropped
    FROM tablesync.definition, LATERAL (
        SELECT given ?| '{start_value, comparator, lookback, max_rows}'
            OR effective ->> 'mode' = 'append' AND EXISTS (
                SELECT FROM pg_attribute, format_type(atttypid, atttypmod) type
                WHERE attrelid IN (to_regclass(effective ->> 'source'), to_regclass(effective ->> 'target'))
                    AND lower(effective ->> 'cursor') IN (lower(attname), lower(quote_ident(attname)))
                    AND type ~ '^(smallint|integer|bigint|numeric\(\d+,0\))$') AS stays) rule
    WHERE kind = 'job' AND NOT given ? 'cursor' AND effective ->> 'cursor' <> 'none';

    -- 'auto' now chooses by other rules, so the column that it found is written down too.
    UPDATE tablesync.definition
    SET given = given || jsonb_build_object('cursor', effective ->> 'cursor')
    WHERE name = ANY (kept)
        OR effective ->> 'cursor' <> 'none' AND given ->> 'cursor' ~* '^\s*auto\s*$';

    UPDATE tablesync.definition
    SET effective = effective - 'lookback' - 'start_value' || '{"cursor": "none"}'
    WHERE name = ANY (dropped);
    UPDATE tablesync.position SET watermark = NULL, bookmark = '' WHERE job = ANY (dropped);

    IF dropped IS NOT NULL THEN
        RAISE NOTICE 'these jobs no longer have a cursor, and now see every change: %',
            array_to_string(dropped, ', ')
        USING HINT = 'To give one a cursor again, call sync_alter_job(job, cursor => ''column''). '
            'A job needs one if its source has several rows for a key.';
    END IF;
    IF kept IS NOT NULL THEN
        RAISE NOTICE 'these jobs keep their cursor, as if it had been given: %',
            array_to_string(kept, ', ')
        USING HINT = 'For one to see every change, call sync_alter_job(job, reset => ''cursor''), '
            'and also reset its start_value, comparator, lookback and max_rows.';
    END IF;
END $$;
