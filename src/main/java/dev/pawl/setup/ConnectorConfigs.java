package dev.pawl.setup;

import dev.pawl.json.Json;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The two connectors' settings.
 *
 * @param name the topics' prefix
 * @param helper the name of the slot, of the publication, and of the schema that `prepare.sql`
 *     makes
 */
record ConnectorConfigs(String name, String helper, TableChoice tables) {
  private static final String STOCK_CONVERTER = "org.apache.kafka.connect.json.JsonConverter";
  private static final String PAWL_CONVERTER = "dev.pawl.PawlJsonConverter";

  String source(Login login, List<ColumnLoss> losses) {
    Map<String, String> config = new LinkedHashMap<>();
    config.put("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
    config.put("database.hostname", login.host());
    config.put("database.port", login.port());
    config.put("database.user", login.role());
    config.put("database.password", "${env:SOURCE_PASSWORD}");
    config.put("database.dbname", login.database());
    login.sslMode().ifPresent(mode -> config.put("database.sslmode", mode));
    config.put("plugin.name", "pgoutput");
    config.put("slot.name", helper);
    config.put("publication.name", helper);
    config.put("publication.autocreate.mode", "disabled");
    config.put("topic.prefix", name);
    config.put("table.include.list", String.join(",", tables.capturedNames()));
    putList(
        config,
        "column.exclude.list",
        ",",
        losses.stream()
            .filter(ColumnLoss::omitted)
            .map(
                loss ->
                    tables.publishedNames(loss.table())
                        + "\\."
                        + TableChoice.escape(loss.column())));
    putKeys(config);
    putSnapshots(config);
    config.put("heartbeat.interval.ms", "10000");
    config.put(
        "heartbeat.action.query",
        "INSERT INTO "
            + helper
            + ".heartbeat VALUES (1, now()) ON CONFLICT (id) DO UPDATE SET at = excluded.at");
    config.put("skipped.operations", "none");
    config.put("decimal.handling.mode", "string");
    config.put("interval.handling.mode", "string");
    config.put("include.unknown.datatypes", "true");
    config.put("column.propagate.source.type", ".*");
    config.put("provide.transaction.metadata", "true");
    config.put("key.converter", STOCK_CONVERTER);
    config.put("value.converter", STOCK_CONVERTER);
    config.put("value.converter.replace.null.with.default", "false");
    config.put("topic.creation.default.partitions", "1");
    config.put("topic.creation.default.replication.factor", "-1");
    config.put("topic.creation.groups", "transactions");
    config.put("topic.creation.transactions.include", ".*\\.transaction");
    config.put("topic.creation.transactions.partitions", "1");
    return json(name + "-source", config);
  }

  /**
   * Without a primary key, Debezium takes any unique index for one, though its columns may be null.
   */
  private void putKeys(Map<String, String> config) {
    putList(
        config,
        "message.key.columns",
        ";",
        tables.roots().stream()
            .filter(table -> !table.hasPrimaryKey() && table.hasKey())
            .map(
                table ->
                    tables.publishedNames(table).replace("(?:", "(")
                        + ":"
                        + table.uniqueKey().stream()
                            .map(TableChoice::escape)
                            .collect(Collectors.joining(","))));
    List<CatalogTable> falselyKeyed =
        tables.roots().stream()
            .filter(
                table ->
                    !table.hasKey()
                        && (table.hasUniqueIndex()
                            || tables.partitionsOf(table).stream()
                                .anyMatch(CatalogTable::hasUniqueIndex)))
            .toList();
    if (!falselyKeyed.isEmpty()) {
      config.put("transforms", "withoutKey");
      config.put(
          "transforms.withoutKey.type", "org.apache.kafka.connect.transforms.ReplaceField$Key");
      config.put("transforms.withoutKey.include", "_pawl_none");
      config.put("transforms.withoutKey.predicate", "hasNoKey");
      config.put("predicates", "hasNoKey");
      config.put(
          "predicates.hasNoKey.type",
          "org.apache.kafka.connect.transforms.predicates.TopicNameMatches");
      config.put(
          "predicates.hasNoKey.pattern", topics(falselyKeyed.stream().map(tables::publishedNames)));
    }
  }

  private void putSnapshots(Map<String, String> config) {
    config.put("signal.data.collection", helper + ".signal");
    // A parent's snapshot would have its children's rows too, and their changes come under their
    // own names.
    List<CatalogTable> parents = tables.roots().stream().filter(CatalogTable::inherited).toList();
    putList(
        config,
        "snapshot.select.statement.overrides",
        ",",
        parents.stream().map(table -> table.name().toString()));
    parents.forEach(
        table ->
            config.put(
                "snapshot.select.statement.overrides." + table.name(),
                "SELECT * FROM ONLY " + table.sql()));
  }

  String sink(Login login, Login source, String brokers, boolean asReplica) {
    Map<String, String> config = new LinkedHashMap<>();
    config.put("connector.class", "dev.pawl.PawlSinkConnector");
    config.put(
        "topics.regex",
        topics(
            Stream.concat(
                    tables.wholeSchemas().stream(),
                    tables.roots().stream().map(table -> table.name().schema()))
                .distinct()
                .map(schema -> TableChoice.escape(schema) + "\\..*")));
    config.put("connection.url", login.url());
    config.put("connection.user", login.role());
    config.put("connection.password", "${env:PAWL_PASSWORD}");
    config.put("kafka.bootstrap.servers", brokers);
    config.put("source.url", source.url());
    config.put("source.user", source.role());
    config.put("source.password", "${env:SOURCE_PASSWORD}");
    if (!tables.isViaRoot()) {
      putList(
          config,
          "table.name.map",
          ";",
          tables.partitioned().stream()
              .map(table -> tables.partitionNames(table) + ":" + table.name()));
    }
    if (asReplica) {
      config.put("mirror.role", "replica");
    }
    config.put("snapshot.reconcile", "true");
    config.put("key.converter", PAWL_CONVERTER);
    config.put("value.converter", PAWL_CONVERTER);
    config.put("header.converter", "org.apache.kafka.connect.storage.StringConverter");
    config.put("consumer.override.max.poll.records", "2000");
    config.put("consumer.override.max.partition.fetch.bytes", "4194304");
    config.put("consumer.override.fetch.max.bytes", "8388608");
    config.put("consumer.override.receive.buffer.bytes", "-1");
    config.put("consumer.override.metadata.max.age.ms", "10000");
    return json(name + "-sink", config);
  }

  /**
   * Matches the topics of some tables. Debezium puts an underscore for each character that a
   * topic's name cannot have.
   */
  private String topics(Stream<String> tableNames) {
    return name.replace(".", "\\.")
        + tableNames
            .map(
                pattern ->
                    pattern
                        .replace("\\u002d", "-")
                        .replaceAll("\\\\u\\p{XDigit}{4}|\\P{ASCII}", "_+"))
            .collect(Collectors.joining("|", "\\.(?:", ")"));
  }

  private static void putList(
      Map<String, String> config, String setting, String separator, Stream<String> entries) {
    entries
        .reduce((some, next) -> some + separator + next)
        .ifPresent(list -> config.put(setting, list));
  }

  private static String json(String connector, Map<String, String> config) {
    return config.entrySet().stream()
        .map(
            setting ->
                "    " + Json.write(setting.getKey()) + ": " + Json.write(setting.getValue()))
        .collect(
            Collectors.joining(
                ",\n",
                "{\n  \"name\": " + Json.write(connector) + ",\n  \"config\": {\n",
                "\n  }\n}\n"));
  }
}
