# Rules for Prometheus's JMX exporter, on each Connect worker. To use rules of your own as well,
# put these before them.
includeObjectNames:
  - kafka.connect:type=plugins,*
  - kafka.connect:type=connector-metrics,*
  - kafka.connect:type=connector-task-metrics,*

# Kafka quotes a name that has unusual characters, so each pattern allows for the quotes.
rules:
  - pattern: 'kafka.connect<type=plugins, connector="?(.+?)"?, task=(\d+), table="?(.+?)"?><>table-lag-ms:'
    name: pawl_table_lag_seconds
    help: The age of the table's oldest record that is not committed, or 0.
    type: GAUGE
    valueFactor: 0.001
    labels: &table {connector: $1, task: $2, table: $3}
  - pattern: 'kafka.connect<type=plugins, connector="?(.+?)"?, task=(\d+), table="?(.+?)"?><>table-changes-applied-total:'
    name: pawl_table_changes_applied_total
    help: The table's changes that had an effect.
    type: COUNTER
    labels: *table
  - pattern: 'kafka.connect<type=plugins, connector="?(.+?)"?, task=(\d+), table="?(.+?)"?><>table-state:'
    name: pawl_table_state
    help: 0 for running, 1 for waiting, 2 for in doubt, 3 for paused.
    type: GAUGE
    labels: *table

  - pattern: 'kafka.connect<type=plugins, connector="?(.+?)"?, task=(\d+)><>source-lag-ms:'
    name: pawl_source_lag_seconds
    help: The age of the task's oldest record that is not committed, or 0.
    type: GAUGE
    valueFactor: 0.001
    labels: &task {connector: $1, task: $2}
  - pattern: 'kafka.connect<type=plugins, connector="?(.+?)"?, task=(\d+)><>(commit-time|database-wait)-ms-total:'
    name: pawl_$3_seconds_total
    help: Time spent in transactions, or lost to outages, locks and retries.
    type: COUNTER
    valueFactor: 0.001
    labels: *task
  - pattern: 'kafka.connect<type=plugins, connector="?(.+?)"?, task=(\d+)><>(changes-applied|changes-stale|changes-replayed|records-rejected|commits)-total:'
    name: pawl_$3_total
    help: A count since the task started.
    type: COUNTER
    labels: *task
  - pattern: 'kafka.connect<type=plugins, connector="?(.+?)"?, task=(\d+)><>(tables-in-doubt|tables-paused|buffered-bytes):'
    name: pawl_$3
    help: A present count.
    type: GAUGE
    labels: *task

  # A task that has failed takes its own metrics with it, so Connect's show that.
  - pattern: 'kafka.connect<type=connector-metrics, connector="?(.+?)"?><>connector-class: dev\.pawl\.PawlSinkConnector'
    name: pawl_connector
    help: 1 for each connector of Pawl's.
    type: GAUGE
    value: 1
    labels: {connector: $1}
  - pattern: 'kafka.connect<type=connector-task-metrics, connector="?(.+?)"?, task=(\d+)><>status: ([a-z]+)'
    name: kafka_connect_task_status
    help: 1 for the status that a task of any connector has.
    type: GAUGE
    value: 1
    labels: {connector: $1, task: $2, status: $3}
