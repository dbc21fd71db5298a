package dev.pawl.simulation;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * A source database with two tables, as plain maps. A payment refers to an account. Every change of
 * a row gets the next revision number, which the row carries, so a target's row shows its age.
 */
final class SourceModel {
  static final String ACCOUNT = "account";
  static final String PAYMENT = "payment";
  static final int FIRST_HIGH_ID = 4;
  static final List<String> TABLES = List.of(ACCOUNT, PAYMENT);

  /** {@code extra} is null until that column is added. */
  record Row(int id, int revision, String big, Integer account, Integer extra) {}

  /**
   * What one statement did to one key. {@code before} or {@code after} is null; both are for a
   * truncate. {@code name} is the table's, or its partition's.
   */
  record Edit(String table, String name, int revision, Row before, Row after) {}

  private final Map<String, NavigableMap<Integer, Row>> live =
      Map.of(ACCOUNT, new TreeMap<>(), PAYMENT, new TreeMap<>());

  /** For each table and key, its row by revision, with null where it was deleted. */
  private final Map<String, Map<Integer, NavigableMap<Integer, Row>>> timelines =
      Map.of(ACCOUNT, new HashMap<>(), PAYMENT, new HashMap<>());

  final KeylessModel keyless = new KeylessModel();

  /** The partitions of the accounts, or none. */
  final List<String> partitions;

  private int revision;
  private boolean hasExtra;

  SourceModel(boolean partitioned) {
    partitions = partitioned ? List.of(ACCOUNT + "_low", ACCOUNT + "_high") : List.of();
  }

  /** The names under which a table's changes are published. */
  List<String> namesOf(String table) {
    return table.equals(ACCOUNT) && !partitions.isEmpty() ? partitions : List.of(table);
  }

  String nameOf(String table, int id) {
    return namesOf(table).get(id < FIRST_HIGH_ID ? 0 : namesOf(table).size() - 1);
  }

  /** The rows that a table, or one of its partitions, has. */
  List<Row> rowsUnder(String table, String name) {
    return rows(table).values().stream()
        .filter(row -> name.equals(table) || name.equals(nameOf(table, row.id())))
        .toList();
  }

  NavigableMap<Integer, Row> rows(String table) {
    return live.get(table);
  }

  NavigableMap<Integer, Row> timeline(String table, int id) {
    return timelines.get(table).computeIfAbsent(id, absent -> new TreeMap<>());
  }

  /** The revisions of all live rows, which name one state of the database. */
  Set<Integer> state() {
    return TABLES.stream()
        .flatMap(table -> rows(table).values().stream())
        .map(Row::revision)
        .collect(Collectors.toSet());
  }

  void addExtraColumn() {
    hasExtra = true;
  }

  boolean hasExtraColumn() {
    return hasExtra;
  }

  boolean isReferredTo(String table, int id) {
    return table.equals(ACCOUNT)
        && rows(PAYMENT).values().stream().anyMatch(row -> Objects.equals(row.account(), id));
  }

  /** Inserts or updates. A null for {@code big} gives it a new value. */
  Edit put(String table, int id, String big, Integer account) {
    revision++;
    Row row =
        new Row(
            id,
            revision,
            big == null ? "big " + revision : big,
            account,
            hasExtra ? (Integer) revision : null);
    timeline(table, id).put(revision, row);
    return new Edit(table, nameOf(table, id), revision, rows(table).put(id, row), row);
  }

  Edit delete(String table, int id) {
    timeline(table, id).put(++revision, null);
    return new Edit(table, nameOf(table, id), revision, rows(table).remove(id), null);
  }

  Edit truncate(String table, String name) {
    rowsUnder(table, name).forEach(row -> delete(table, row.id()));
    return new Edit(table, name, ++revision, null, null);
  }
}
