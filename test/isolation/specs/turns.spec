# Runs on one target take turns, and a definition does not change under a run.

setup
{
  CREATE TABLE source AS SELECT generate_series(1, 3) AS id;
  SELECT sync_create_job('one', 'source', 'target', 'append', key => 'id', cursor => 'none');
  SELECT sync_create_job('two', 'source', 'target', 'append', key => 'id', cursor => 'none');
  SELECT sync_create_job('apart', 'source', 'elsewhere');
}

teardown
{
  DO 'BEGIN PERFORM sync_drop_job(job) FROM sync_jobs; END';
  SET client_min_messages = warning;
  DROP TABLE IF EXISTS source, target, elsewhere;
}

session first
setup { BEGIN; }
step run_one { SELECT status, rows_inserted FROM sync_run('one'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step run_two { SELECT status, rows_inserted FROM sync_run('two'); }
step run_apart { SELECT status, rows_inserted FROM sync_run('apart'); }
step drop_one { SELECT sync_drop_job('one'); }

permutation run_one run_apart run_two commit
permutation run_one run_two rollback
permutation run_one drop_one commit
