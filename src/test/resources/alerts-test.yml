# For `promtool test rules`: which alerts fire for a connector that is well, and for some that are not.
rule_files: [../../../monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'pawl_connector{connector="well"}', values: 1x40}
      - {series: 'pawl_source_lag_seconds{connector="well", task="0"}', values: 2x40}
      - {series: 'pawl_table_state{connector="well", task="0", table="t"}', values: 1x40}
      - {series: 'pawl_tables_in_doubt{connector="well", task="0"}', values: 1x5 0x35}
      - {series: 'pawl_records_rejected_total{connector="well", task="0"}', values: 4x40}
      - {series: 'kafka_connect_task_status{connector="another", task="0", status="failed"}', values: 1x40}
      - {series: 'pawl_connector{connector="failed"}', values: 1x40}
      - {series: 'kafka_connect_task_status{connector="failed", task="0", status="failed"}', values: 1x40}
      - {series: 'pawl_connector{connector="gone"}', values: 1x10}
      - {series: 'pawl_connector{connector="ill"}', values: 1x40}
      - {series: 'pawl_source_lag_seconds{connector="ill", task="0"}', values: 0+60x40}
      - {series: 'pawl_table_state{connector="ill", task="0", table="t"}', values: 3x40}
      - {series: 'pawl_tables_in_doubt{connector="ill", task="0"}', values: 1x40}
      - {series: 'pawl_records_rejected_total{connector="ill", task="0"}', values: 0+1x40}
    promql_expr_test:
      - expr: count by (alertname, connector) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="PawlTaskFailed", connector="failed"}', value: 1}
          - {labels: '{alertname="PawlNotRunning", connector="failed"}', value: 1}
          - {labels: '{alertname="PawlNotRunning", connector="gone"}', value: 1}
          - {labels: '{alertname="PawlLagging", connector="ill"}', value: 1}
          - {labels: '{alertname="PawlTablePaused", connector="ill"}', value: 1}
          - {labels: '{alertname="PawlTableInDoubt", connector="ill"}', value: 1}
          - {labels: '{alertname="PawlRecordsRejected", connector="ill"}', value: 1}
