# Different instances sync side by side, and two callers of one instance cause one sync.
# The placeholder's braces are escaped, because they would end the block.

setup
{
  CREATE TABLE source AS SELECT generate_series(1, 3) AS id;
  SELECT sync_create_group('g', root => 'j');
  SELECT sync_create_job('j', 'source', 'target', key => 'id', job_group => 'g',
    filter => E'id = \x7bINSTANCE\x7d');
  SELECT status FROM sync_get('g', 3);
}

teardown
{
  SET client_min_messages = warning;
  DO $$ BEGIN PERFORM sync_drop_group('g'); END $$;
  DROP TABLE source, target;
}

session first
setup { BEGIN; }
step get_1 { SELECT status, rows_inserted FROM sync_get('g', 1); }
step commit { COMMIT; }

session second
step get_2 { SELECT status, rows_inserted FROM sync_get('g', 2); }
step get_1_too { SELECT status, rows_inserted FROM sync_get('g', 1); }

permutation get_1 get_2 get_1_too commit
