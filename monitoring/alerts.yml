# Alert rules for Prometheus, over the series of jmx-exporter.yml.
groups:
  - name: pawl
    rules:
      - alert: PawlTaskFailed
        expr: kafka_connect_task_status{status="failed"} and on (connector) pawl_connector
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Task {{ $labels.task }} of {{ $labels.connector }} has stopped.
          description: Run `pawl status`, which shows the code and its remedy.

      - alert: PawlNotRunning
        expr: |
          max by (connector) (max_over_time(pawl_connector[1h])) unless on (connector) pawl_source_lag_seconds
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No task of {{ $labels.connector }} is running.
          description: See the connector's status in Connect, and whether its workers are up. For a connector that was deleted, this ends after an hour.

      - alert: PawlLagging
        expr: max by (connector) (pawl_source_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Records of {{ $labels.connector }} have waited for {{ $value | humanizeDuration }}.
          description: Run `pawl status`, which shows what the tasks wait for. If nothing, they are working through a backlog.

      - alert: PawlTablePaused
        expr: max by (connector, table) (pawl_table_state) == 3
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Table {{ $labels.table }} of {{ $labels.connector }} is paused.
          description: Run `pawl status`, which shows the fault and its remedy. Kafka's retention does not wait for it.

      - alert: PawlTableInDoubt
        expr: max by (connector) (pawl_tables_in_doubt) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} tables of {{ $labels.connector }} may differ from their source."
          description: Run `pawl status`, which names them, each with its remedy.

      - alert: PawlRecordsRejected
        expr: sum by (connector) (increase(pawl_records_rejected_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.connector }} has rejected records."
          description: They are in pawl.rejected, each with its cause and remedy.
