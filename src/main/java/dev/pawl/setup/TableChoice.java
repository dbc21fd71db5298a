package dev.pawl.setup;

import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The source's tables that are to be replicated.
 *
 * @param all every table and partition that the source has
 * @param roots the chosen ones that are no partitions
 * @param wholeSchemas the schemas whose future tables are chosen too
 * @param leftOut why, for each table that was asked for and cannot be replicated
 */
record TableChoice(
    List<CatalogTable> all,
    List<CatalogTable> roots,
    List<String> wholeSchemas,
    Map<TableName, String> leftOut) {
  /** With neither schemas nor tables, it is the whole database. */
  static TableChoice read(Db source, List<String> schemas, List<TableName> tables) {
    List<String> existing = CatalogTable.schemas(source);
    List<CatalogTable> all = CatalogTable.all(source);
    schemas.stream()
        .filter(schema -> !existing.contains(schema))
        .findFirst()
        .ifPresent(
            schema -> {
              throw new InputException(
                  "the source has no schema " + schema + ". It has " + String.join(", ", existing));
            });
    tables.forEach(name -> requireRoot(all, name));
    List<String> whole = schemas.isEmpty() && tables.isEmpty() ? existing : schemas;
    Set<TableName> ofExtensions = Set.copyOf(CatalogTable.ofExtensions(source));
    List<CatalogTable> roots = new ArrayList<>();
    Map<TableName, String> leftOut = new LinkedHashMap<>();
    for (CatalogTable table : all) {
      if (table.isRoot()
          && (tables.contains(table.name())
              || (whole.contains(table.name().schema()) && !ofExtensions.contains(table.name())))) {
        Optional.ofNullable(table.whyUnpublishable())
            .ifPresentOrElse(why -> leftOut.put(table.name(), why), () -> roots.add(table));
      }
    }
    TableChoice choice = new TableChoice(all, roots, whole, leftOut);
    choice.withPartitions().stream()
        .filter(table -> !table.isRoot())
        .forEach(
            partition ->
                Optional.ofNullable(partition.whyUnpublishable())
                    .ifPresent(why -> leftOut.put(partition.name(), why)));
    if (roots.isEmpty()) {
      throw new InputException(
          "the source has no table to replicate there. Check --source-url, --schema and --table"
              + (leftOut.isEmpty()
                  ? ""
                  : ". "
                      + leftOut.entrySet().stream()
                          .map(table -> table.getKey() + " is left out: " + table.getValue())
                          .collect(Collectors.joining("; "))));
    }
    return choice;
  }

  private static void requireRoot(List<CatalogTable> all, TableName name) {
    CatalogTable table =
        all.stream()
            .filter(candidate -> candidate.name().equals(name))
            .findFirst()
            .orElseThrow(
                () ->
                    new InputException(
                        "the source has no table "
                            + name
                            + ". Write it as name or schema.name, in its own case"));
    if (!table.isRoot()) {
      throw new InputException(name + " is a partition. Name its table, " + table.root());
    }
  }

  /** The chosen tables and their partitions, at every level. */
  List<CatalogTable> withPartitions() {
    Set<TableName> chosen = roots.stream().map(CatalogTable::name).collect(Collectors.toSet());
    return all.stream().filter(table -> chosen.contains(table.root())).toList();
  }

  List<CatalogTable> partitionsOf(CatalogTable root) {
    return root.isPartitioned()
        ? all.stream().filter(table -> !table.isRoot() && table.root().equals(root.name())).toList()
        : List.of();
  }

  List<CatalogTable> partitioned() {
    return roots.stream().filter(CatalogTable::isPartitioned).toList();
  }

  /**
   * Only a partition that is published by itself has its truncates sent, and then its name must
   * show its table. Returns one whose name does not.
   */
  Optional<CatalogTable> oddlyNamedPartition() {
    return partitioned().stream()
        .flatMap(root -> partitionsOf(root).stream())
        .filter(partition -> !partition.name().toString().startsWith(partition.root() + "_"))
        .findFirst();
  }

  boolean isViaRoot() {
    return partitioned().isEmpty() || oddlyNamedPartition().isPresent();
  }

  /**
   * Matches a table's partitions, future ones included, and no other table that the source has now.
   */
  String partitionNames(CatalogTable root) {
    String prefix = root.name() + "_";
    List<String> others =
        all.stream()
            .filter(
                table ->
                    !table.root().equals(root.name()) && table.name().toString().startsWith(prefix))
            .map(
                table ->
                    escape(table.name().toString().substring(prefix.length()))
                        + (table.isRoot() && table.isPartitioned() ? "(?:_.*)?" : ""))
            .toList();
    return escape(prefix) + noneOf(others) + ".*";
  }

  /** Matches the names under which a table's changes are published. */
  String publishedNames(CatalogTable root) {
    return root.isPartitioned() && !isViaRoot()
        ? partitionNames(root)
        : escape(root.name().toString());
  }

  /**
   * Debezium's snapshot would read a partitioned table's rows under both its own name and its
   * partitions'.
   */
  List<String> capturedNames() {
    Set<TableName> captured =
        withPartitions().stream()
            .filter(
                table ->
                    isViaRoot()
                        ? table.isRoot()
                        : !table.isPartitioned() && !leftOut.containsKey(table.name()))
            .map(CatalogTable::name)
            .collect(Collectors.toSet());
    Function<String, String> noOthers =
        prefix ->
            escape(prefix)
                + noneOf(
                    all.stream()
                        .map(CatalogTable::name)
                        .filter(
                            name -> !captured.contains(name) && name.toString().startsWith(prefix))
                        .map(name -> escape(name.toString().substring(prefix.length())))
                        .toList())
                + ".*";
    return Stream.concat(
            wholeSchemas.stream().map(schema -> noOthers.apply(schema + ".")),
            roots.stream()
                .filter(root -> !wholeSchemas.contains(root.name().schema()))
                .map(
                    root ->
                        root.isPartitioned() && !isViaRoot()
                            ? noOthers.apply(root.name() + "_")
                            : escape(root.name().toString())))
        .toList();
  }

  private static String noneOf(List<String> patterns) {
    return patterns.isEmpty() ? "" : "(?!(?:" + String.join("|", patterns) + ")$)";
  }

  /**
   * Java and PostgreSQL read this alike, and it has none of the commas, colons and semicolons that
   * part a setting's entries.
   */
  static String escape(String text) {
    StringBuilder escaped = new StringBuilder();
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      if (c == '.') {
        escaped.append("\\.");
      } else {
        escaped.append(
            c == '_' || c > 127 || Character.isLetterOrDigit(c)
                ? String.valueOf(c)
                : "\\u" + HexFormat.of().toHexDigits(c));
      }
    }
    return escaped.toString();
  }
}
