package dev.pawl.setup;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.InputException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.Resources;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** `prepare.sql`, which an administrator runs at the source. Running it again changes nothing. */
record PrepareScript(
    Db source, String helper, String role, TableChoice tables, List<String> grants) {
  private static final Pattern VARIABLE = Pattern.compile("\\$\\{(\\w+)}");

  String text() {
    String head =
        """
        -- Run this at the source, as a superuser, before the source connector is created.

        CREATE SCHEMA IF NOT EXISTS ${schema};
        COMMENT ON SCHEMA ${schema} IS ${comment};
        CREATE TABLE IF NOT EXISTS ${schema}.signal (id text PRIMARY KEY, type text NOT NULL, data text);
        CREATE TABLE IF NOT EXISTS ${schema}.heartbeat (id integer PRIMARY KEY, at timestamptz NOT NULL);
        CREATE TABLE IF NOT EXISTS ${schema}.followed (relation regclass PRIMARY KEY);
        GRANT USAGE ON SCHEMA ${schema} TO ${role};
        GRANT SELECT, INSERT, UPDATE, DELETE ON ${schema}.signal, ${schema}.heartbeat TO ${role};
        ${statements}
        """;
    Map<String, String> values = values();
    return VARIABLE
        .matcher(head + Resources.text(PrepareScript.class, "publish.sql"))
        .replaceAll(match -> Matcher.quoteReplacement(requireNonNull(values.get(match.group(1)))));
  }

  /** The tables whose replica identities must change. */
  static List<CatalogTable> unfit(TableChoice tables) {
    return tables.withPartitions().stream()
        .filter(
            table ->
                table.whyUnpublishable() == null
                    && !table.identity().equals(table.neededIdentity()))
        .toList();
  }

  private Map<String, String> values() {
    Stream<String> identities =
        unfit(tables).stream()
            .map(
                table ->
                    "ALTER TABLE "
                        + table.sql()
                        + " REPLICA IDENTITY "
                        + ("f".equals(table.neededIdentity()) ? "FULL" : "DEFAULT"));
    // Since version 18, a full replica identity makes updates fail unless generated columns are
    // published.
    boolean publishesGenerated =
        source.number("SELECT current_setting('server_version_num')::int") >= 180_000;
    Map<String, String> values = new HashMap<>();
    values.put("schema", helper);
    values.put("comment", source.literal(CatalogTable.HELPER_COMMENT));
    values.put("role", Identifiers.quote(role));
    values.put("role_name", literal(role));
    values.put(
        "statements",
        Stream.concat(grants.stream(), identities)
            .map(statement -> statement + ";\n")
            .collect(Collectors.joining()));
    values.put("publication", helper);
    values.put("publication_name", literal(helper));
    values.put("identity", CatalogTable.NEEDED_IDENTITY);
    values.put(
        "whole_schemas",
        "ARRAY[" + Identifiers.join(tables.wholeSchemas(), this::literal) + "]::name[]");
    values.put("via_root", Boolean.toString(tables.isViaRoot()));
    values.put(
        "partition_names",
        literal(
            tables.partitioned().stream()
                .map(tables::partitionNames)
                .collect(Collectors.joining("|", "^(?:", ")$"))));
    values.put(
        "needs_trigger",
        Boolean.toString(tables.partitioned().stream().anyMatch(table -> !table.hasPrimaryKey())));
    values.put(
        "options",
        "publish_via_partition_root = "
            + tables.isViaRoot()
            + (publishesGenerated ? ", publish_generated_columns = stored" : ""));
    values.put(
        "tables",
        Stream.concat(
                Stream.of(helper + ".signal", helper + ".heartbeat"),
                tables.roots().stream().map(table -> "ONLY " + inBlock(table.sql())))
            .collect(Collectors.joining(",\n    ")));
    return values;
  }

  private String literal(String text) {
    return inBlock(source.literal(text));
  }

  private static String inBlock(String sql) {
    if (sql.contains("$follow$") || sql.contains("$publish$")) {
      throw new InputException(
          "the name " + sql + " would end a block of prepare.sql. Rename it, or leave it out");
    }
    return sql;
  }
}
