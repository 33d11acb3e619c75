-- Targets that someone else than a run has written. A restore makes every job compare anyway, so
-- this is not dumped.
CREATE TABLE tablesync.outside_write (relation oid NOT NULL);
CREATE INDEX outside_write_relation ON tablesync.outside_write (relation);
ALTER TABLE tablesync.outside_write REPLICA IDENTITY FULL;

CREATE FUNCTION tablesync.note_write() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'tablesync_note_write';
COMMENT ON FUNCTION tablesync.note_write IS 'Internal: notes a write to a target';
REVOKE EXECUTE ON FUNCTION tablesync.note_write FROM PUBLIC;

CREATE FUNCTION tablesync.log_state(source text) RETURNS TABLE (retained_bytes bigint, problem text)
LANGUAGE c STRICT ROWS 1 AS 'MODULE_PATHNAME', 'tablesync_log_state';
COMMENT ON FUNCTION tablesync.log_state IS 'Internal: asks a source about its log';

