# Alerts on the metrics of sql-exporter.yml.
groups:
  - name: tablesync
    rules:
      - alert: TablesyncJobFailing
        expr: sql_tablesync_health{health="failing"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Job {{ $labels.job_name }} is failing. See last_error in sync_status.
      - alert: TablesyncJobLate
        expr: sql_tablesync_health{health="late"} == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Job {{ $labels.job_name }} is late. See sync_progress.
      - alert: TablesyncJobDrifted
        expr: sql_tablesync_health{health="drifted"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Job {{ $labels.job_name }} has a pending change. See sync_schema_changes.
      - alert: TablesyncRowsRejected
        expr: sql_tablesync_job{col="rows_rejected"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Job {{ $labels.job_name }} has set bad rows aside. See sync_rejects.
      - alert: TablesyncSourceProblem
        expr: sql_tablesync_source{col="has_problem"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Source {{ $labels.source }} has a problem. See sync_sources.
      - alert: TablesyncNotMonitored
        expr: absent(sql_tablesync_health) or sql_exporter_last_scrape_failed{sql_job="tablesync"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The exporter shows no job, or cannot read the database.
