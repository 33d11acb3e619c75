SELECT FROM sync_refresh_source('pg');

SELECT FROM sync_create_group('one', root => 'one.small');
SELECT FROM sync_create_job('one.small', 'pg.small', 'one_small', filter => 'id = {INSTANCE}', job_group => 'one');
SELECT FROM sync_get('one', 1);
SELECT clock_timestamp() AS start \gset
DO 'BEGIN FOR i IN 1..2000 LOOP PERFORM sync_get(''one'', 1); END LOOP; END';
SELECT format('| sync_get on a fresh instance | %s ms | | | | |',
    round(extract(epoch FROM clock_timestamp() - :'start') / 2, 2));

-- The first minute, in which all are due at once and create their targets, is left out.
CREATE SCHEMA many;
SELECT FROM generate_series(1, 500) n,
    sync_create_job('many' || n, 'pg.small', 'many.t' || n, schedule => '1 minute');
SELECT FROM pg_sleep(150);
SELECT format('| 500 one-minute jobs, four workers | | | | | %s runs; %s s late at the median, %s s at most |',
    count(*), round(percentile_cont(0.5) WITHIN GROUP (ORDER BY late)::numeric, 2), round(max(late), 2))
FROM (
    SELECT extract(epoch FROM started_at - lag(started_at) OVER (PARTITION BY job ORDER BY run_id)) - 60 AS late
    FROM sync_runs WHERE job LIKE 'many%' AND status = 'succeeded'
) runs
WHERE late IS NOT NULL;
SELECT FROM sync_jobs, sync_drop_job(job) WHERE job LIKE 'many%';
