package dev.pawl.setup;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/**
 * How to replicate one database into another.
 *
 * @param files each file's text by its name
 * @param choices what was chosen, and why
 * @param losses the tables and columns that the wire cannot carry
 * @param obstacles what must be done by hand first
 */
public record Setup(
    Map<String, String> files, List<String> choices, List<String> losses, List<String> obstacles) {
  private static final int MAX_NAMES_SHOWN = 20;

  /**
   * What the user has asked for.
   *
   * @param name the prefix of the topics and of the connectors' names
   */
  public record Request(
      String name,
      String sourceUrl,
      String targetUrl,
      String brokers,
      List<String> schemas,
      List<TableName> tables) {}

  /** Reads both catalogs, and changes nothing. */
  public static Setup plan(Db source, Db target, Request request) {
    if (!request.name().matches("[A-Za-z0-9][A-Za-z0-9_.-]{0,49}")) {
      throw new InputException(
          "--name takes up to 50 letters, digits, dots, hyphens and underscores, since it starts the topics' names");
    }
    String helper = "pawl_" + request.name().toLowerCase(Locale.ROOT).replaceAll("\\W", "_");
    TableChoice tables = TableChoice.read(source, request.schemas(), request.tables());
    Login sourceLogin = Login.of(source, request.sourceUrl());
    SourceCheck atSource = new SourceCheck(source, helper);
    TargetCheck atTarget = TargetCheck.read(target, tables.roots());
    List<String> grants = atSource.grants(sourceLogin.role(), tables.withPartitions());
    List<ColumnLoss> columns = ColumnLoss.in(source, tables.roots());
    ConnectorConfigs configs = new ConnectorConfigs(request.name(), helper, tables);

    Map<String, String> files = new LinkedHashMap<>();
    files.put(
        "prepare.sql",
        new PrepareScript(source, helper, sourceLogin.role(), tables, grants).text());
    files.put("source.json", configs.source(sourceLogin, columns));
    files.put(
        "sink.json",
        configs.sink(
            Login.of(target, request.targetUrl()),
            sourceLogin,
            request.brokers(),
            atTarget.asReplica()));

    List<String> choices = new ArrayList<>(explainTables(tables, helper));
    choices.addAll(explainFeed(helper, atSource, grants));
    List<String> extensions = new ArrayList<>(SourceCheck.extensions(source));
    extensions.removeAll(SourceCheck.extensions(target));
    choices.addAll(explainTarget(atTarget, tables.roots().size(), extensions));
    List<String> losses = new ArrayList<>();
    tables.leftOut().forEach((table, why) -> losses.add(table + " is left out: " + why + "."));
    columns.forEach(column -> losses.add(column.toString()));
    return new Setup(
        files,
        choices,
        losses,
        Stream.concat(atSource.obstacles().stream(), atTarget.obstacles().stream()).toList());
  }

  private static List<String> explainTables(TableChoice tables, String helper) {
    List<String> lines = new ArrayList<>();
    lines.add(
        "Publication %s names %s tables one by one, so that no table is published before it has a replica identity. An event trigger gives new partitions theirs%s."
            .formatted(
                helper,
                tables.roots().size(),
                tables.wholeSchemas().isEmpty()
                    ? ""
                    : ", and adds new tables of " + String.join(", ", tables.wholeSchemas())));
    List<CatalogTable> partitioned = tables.partitioned();
    if (!partitioned.isEmpty()) {
      lines.add(
          tables
              .oddlyNamedPartition()
              .map(
                  odd ->
                      "Partitions are published under their roots (%s), because the name of %s does not show its table. A TRUNCATE of one partition is then not sent: take a snapshot after that, and after dropping or detaching one."
                          .formatted(names(partitioned), odd.name()))
              .orElse(
                  "Partitions are published under their own names, so that a TRUNCATE of one is sent. table.name.map joins them into %s. Start a new partition's name with its table's and an underscore, and truncate one before you drop it."
                      .formatted(names(partitioned))));
    }
    List<CatalogTable> full =
        PrepareScript.unfit(tables).stream()
            .filter(table -> table.isRoot() && "f".equals(table.neededIdentity()))
            .toList();
    explain(
        lines,
        full.stream().filter(table -> !table.hasPrimaryKey()),
        "REPLICA IDENTITY FULL for %s: without a primary key, a published table refuses updates and deletes.");
    explain(
        lines,
        full.stream().filter(CatalogTable::hasPrimaryKey),
        "REPLICA IDENTITY FULL for %s: an unchanged large value would arrive as null, or the primary key is not the identity.");
    explain(
        lines,
        tables.roots().stream().filter(table -> !table.hasPrimaryKey() && table.hasKey()),
        "A unique index is the key of %s, since its columns are never null.");
    explain(
        lines,
        tables.roots().stream().filter(table -> !table.hasKey()),
        "No key for %s: equal rows keep their number.");
    return lines;
  }

  private static List<String> explainFeed(String helper, SourceCheck source, List<String> grants) {
    List<String> lines = new ArrayList<>();
    lines.add(
        "Decimals and intervals travel as text, and column types are propagated, so that nothing is rounded and each column keeps its type. Truncates are sent.");
    lines.add(
        "A heartbeat every 10 seconds writes to %s.heartbeat, so that the slot lets go of the log while these tables are quiet.%s"
            .formatted(
                helper,
                source.keepsLogWithoutLimit()
                    ? " While the connector is down, nothing limits that log; max_slot_wal_keep_size would."
                    : ""));
    lines.add(
        ("To take a snapshot, run at the source: INSERT INTO %s.signal VALUES (gen_random_uuid(), 'execute-snapshot', '{\"type\": \"blocking\", \"data-collections\": [\".*\"]}')."
                + " snapshot.reconcile is on, so it deletes the rows that it lacks. Never filter one by rows.")
            .formatted(helper));
    lines.add(
        "source.url gives the sink the same login, which it only reads with. It compares and repairs a table in doubt at once, and every table once a day. Remove it if you add a row filter or a transform of values.");
    if (!grants.isEmpty()) {
      lines.add(
          "prepare.sql gives the source's login the "
              + grants.size()
              + " rights that it lacks for Debezium.");
    }
    return lines;
  }

  private static List<String> explainTarget(
      TargetCheck target, int tables, List<String> missingExtensions) {
    List<String> lines = new ArrayList<>();
    lines.add(
        "Mirrors, which the target has already: %s. Views, which Pawl makes: %s."
            .formatted(target.mirrors().size(), tables - target.mirrors().size()));
    if (target.asReplica()) {
      lines.add(
          "mirror.role=replica, because the target has %s, which have done their work at the source."
              .formatted(target.hasTriggers() ? "triggers" : "foreign keys"));
    } else if (target.hasForeignKeys()) {
      lines.add(
          "The target's foreign keys stay in force, because its role may not set session_replication_role. Rows wait for their parents.");
    }
    missingExtensions.forEach(
        extension ->
            lines.add(
                "The target lacks the extension %1$s, so such columns get plainer types. To keep theirs, first run CREATE EXTENSION %1$s there."
                    .formatted(extension)));
    return lines;
  }

  private static void explain(List<String> lines, Stream<CatalogTable> tables, String sentence) {
    List<CatalogTable> some = tables.toList();
    if (!some.isEmpty()) {
      lines.add(sentence.replace("%s", names(some)));
    }
  }

  private static String names(List<CatalogTable> tables) {
    return Identifiers.join(
            tables.stream().limit(MAX_NAMES_SHOWN).toList(), table -> table.name().toString())
        + (tables.size() > MAX_NAMES_SHOWN
            ? " and " + (tables.size() - MAX_NAMES_SHOWN) + " more"
            : "");
  }
}
