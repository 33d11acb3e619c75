-- Errors cross between C++ and the server whole, and destructors run on the way.
\getenv sandbox TABLESYNC_SANDBOX
\set library :sandbox '/tablesync_probe.so'
CREATE FUNCTION probe(text) RETURNS void LANGUAGE c AS :'library';
CREATE FUNCTION probe_destructors() RETURNS int LANGUAGE c AS :'library';

SELECT probe('server error');
\echo :LAST_ERROR_SQLSTATE
SELECT probe('own error');
\echo :LAST_ERROR_SQLSTATE
SELECT probe('throw in guard');
SELECT probe('nested guards');
SELECT probe('bad_alloc');
\echo :LAST_ERROR_SQLSTATE
SELECT probe('other exception');
SELECT probe_destructors();

-- The context appears once.
DO $$ BEGIN PERFORM probe('server error'); END $$;

-- A subtransaction lets the caller go on, with its settings restored.
SELECT probe('recover');
SELECT probe_destructors();
