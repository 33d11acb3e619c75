# For prometheus-sql-exporter. Add a connection for each database that has pg_tablesync. The role
# needs to be a member of pg_monitor, and nothing else.
jobs:
  - name: tablesync
    interval: 15s
    connections:
      - postgres://prometheus@localhost:5432/warehouse?sslmode=disable
    queries:
      - name: tablesync_health
        help: 1 for the health that a job has now
        labels: [job_name, job_group, target, health]
        values: [value]
        allow_zero_rows: true
        query: |
          SELECT job AS job_name, coalesce(job_group, '') AS job_group, target, state AS health,
            (state = health)::int::float8 AS value
          FROM sync_status, unnest('{ok,never run,late,failing,drifted,paused}'::text[]) state
      - name: tablesync_job
        help: The state of a job. age_seconds is -1 until it has succeeded.
        labels: [job_name, job_group, target]
        values: [needs_attention, age_seconds, consecutive_failures, rows_rejected]
        allow_zero_rows: true
        query: |
          SELECT job AS job_name, coalesce(job_group, '') AS job_group, target,
            needs_attention::int::float8 AS needs_attention,
            coalesce(extract(epoch FROM age), -1)::float8 AS age_seconds,
            consecutive_failures::float8, rows_rejected::float8
          FROM sync_status
      - name: tablesync_source
        help: Whether a source has a problem, and how much of its log is kept for us
        labels: [source, kind, capture]
        values: [has_problem, retained_bytes]
        allow_zero_rows: true
        query: |
          SELECT source, kind, capture, (problem IS NOT NULL)::int::float8 AS has_problem,
            coalesce(retained_bytes, 0)::float8 AS retained_bytes
          FROM sync_sources
