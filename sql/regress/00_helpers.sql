-- Runs first, and defines what the other files share.
CREATE SCHEMA helpers;
CREATE FUNCTION helpers.sync(name text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN format('+%s ~%s -%s', sum(rows_inserted), sum(rows_updated), sum(rows_deleted)) FROM sync_run(name);
EXCEPTION WHEN OTHERS THEN
    RETURN SQLERRM;
END $$;
