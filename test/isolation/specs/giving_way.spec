# A run takes its locks in one order, and leaves a queue in which it would hold others up.

setup
{
  CREATE TABLE source AS SELECT generate_series(1, 3) AS id;
  SELECT sync_create_group('forth');
  SELECT sync_create_group('back');
  SELECT sync_create_job(job, 'source', target, 'full', cleanup => 'truncate', job_group => job_group)
  FROM (VALUES ('1', 'a', 'forth'), ('2', 'b', 'forth'), ('3', 'b', 'back'), ('4', 'a', 'back'))
    jobs (job, target, job_group);
  SELECT count(*) FROM sync_run('forth');
}

teardown
{
  SET client_min_messages = warning;
  DO 'BEGIN PERFORM sync_drop_group(job_group) FROM sync_groups; END';
  DROP TABLE source, a, b;
}

session report
setup { BEGIN; SET LOCAL client_min_messages = warning; }
step read_b { SELECT count(*) FROM b; }
step read_a { SELECT count(*) FROM a; }
step run_2 { SELECT status FROM sync_run('2'); }
step alter_2 { SELECT sync_alter_job('2', retries => 1); }
step alter_forth { SELECT sync_alter_group('forth', timeout => '1 hour'); }
step commit { COMMIT; }

session first
step run_forth { SELECT status FROM sync_run('forth'); }

session second
step run_back { SELECT status FROM sync_run('back'); }
step read_b_too { SELECT count(*) FROM b; }
step done { }

# The report reads the tables in the other order, and a second reader comes behind the run.
permutation read_b run_forth read_a(*) commit
permutation read_b run_forth read_b_too(*) done commit

# Two groups have their jobs in opposite orders.
permutation run_2 run_forth run_back(run_forth) commit

# A transaction takes the definitions in the opposite order to a run.
permutation alter_2 run_forth alter_forth(*) commit
