package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Code;
import dev.pawl.core.ColumnType;
import dev.pawl.core.Json;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One target table at one moment: Pawl's state for it, and its relations in the catalog. */
final class Table {
  /**
   * A column that some record has named.
   *
   * @param index its place in a row
   * @param alias its name in the view
   */
  record Column(int index, Relation.Attribute attribute, String alias, boolean key) {
    String name() {
      return attribute.name();
    }

    ColumnType type() {
      return attribute.type();
    }

    String sql() {
      return Names.quote(name());
    }

    /** Its name in the rows that a statement reads from. */
    String staged() {
      return "c" + index;
    }
  }

  /** The remedy that refills a table and deletes nothing first. */
  static final String SNAPSHOT_AGAIN = "take a new snapshot at the source and run `pawl reconcile`";

  final TableName name;

  /** 0 until the table is in `pawl.tables`. */
  final int id;

  final @Nullable String connector;
  final Set<String> topics;
  final TableState state;

  /** The relation with the table's own name: Pawl's view or the user's mirror. */
  final @Nullable Relation named;

  final @Nullable Relation versions;
  final @Nullable Relation history;
  final List<Column> columns = new ArrayList<>();
  final List<Column> key;
  final List<Column> payload;
  final Mappings mappings = new Mappings(this);

  private record Registration(
      int id, @Nullable String connector, Set<String> topics, TableState state) {}

  static Table load(Db db, TableName name) {
    List<Registration> found =
        db.list(
            "SELECT id, connector, topics, state::text FROM pawl.tables WHERE schema_name = ? AND table_name = ?",
            row ->
                new Registration(
                    row.getInt(1),
                    row.getString(2),
                    new TreeSet<>(List.of((String[]) row.getArray(3).getArray())),
                    Json.read(row.getString(4), TableState.class)),
            name.schema(),
            name.table());
    return new Table(
        db,
        name,
        found.isEmpty()
            ? new Registration(0, null, new TreeSet<>(), new TableState())
            : found.get(0));
  }

  private Table(Db db, TableName name, Registration registration) {
    this.name = name;
    id = registration.id();
    connector = registration.connector();
    topics = registration.topics();
    state = registration.state();
    named = Relation.find(db, sql(""));
    versions = Relation.find(db, sql(Names.VERSIONS));
    history = Relation.find(db, sql(Names.HISTORY));
    if (!isBuilt()) {
      state.mirror = named != null && named.isTable();
    }
    Map<String, String> fields = state.fieldsByColumn();
    for (Relation.Attribute attribute : stored().values()) {
      String field = fields.get(attribute.name());
      if (field != null && !attribute.generated()) {
        columns.add(
            new Column(
                columns.size(),
                attribute,
                Names.fit(field, ""),
                state.key.contains(attribute.name())));
      }
    }
    key = columns.stream().filter(Column::key).toList();
    payload = columns.stream().filter(column -> !column.key()).toList();
  }

  /** Stores the state as it now stands, and returns the table as it then is. */
  Table save(Db db, @Nullable String owner) {
    db.update(
        """
        INSERT INTO pawl.tables (schema_name, table_name, connector, topics, state) VALUES (?, ?, ?, ?, ?::jsonb)
        ON CONFLICT (schema_name, table_name) DO UPDATE
        SET connector = excluded.connector, topics = excluded.topics, state = excluded.state
        WHERE (tables.connector, tables.topics, tables.state) IS DISTINCT FROM (excluded.connector, excluded.topics, excluded.state)
        """,
        name.schema(),
        name.table(),
        owner,
        topics.toArray(String[]::new),
        Json.write(state));
    return load(db, name);
  }

  /** Forgets the key, shapes and floor of a table whose versions were dropped. History stays. */
  void startAgain(Db db, boolean fromPart) {
    TableState fresh = new TableState();
    fresh.rebuiltFromPart = fromPart;
    fresh.historyKept = history != null;
    fresh.history = state.history && fresh.historyKept;
    db.update("UPDATE pawl.tables SET state = ?::jsonb WHERE id = ?", Json.write(fresh), id);
  }

  boolean isBuilt() {
    return !state.key.isEmpty();
  }

  /** Whether this is a mirror that a foreign key refers to. */
  boolean isReferenced() {
    return state.mirror && named != null && named.referenced();
  }

  /** Whether a write to any of the table's relations can run a trigger of the user's. */
  boolean runsUserCode() {
    return Stream.of(state.mirror ? named : null, versions, history)
        .anyMatch(relation -> relation != null && relation.runsUserCode());
  }

  /** Whether the key takes two spellings, such as a and A, for one value. */
  boolean keyHasSpellings() {
    return key.stream().anyMatch(column -> column.attribute().hasSpellings());
  }

  /** The columns that an update sets: a key too, if its spelling can change while it stays. */
  List<Column> updatable(List<Column> among) {
    return among.stream()
        .filter(column -> !column.key() || column.attribute().hasSpellings())
        .toList();
  }

  /** The column that holds a field, if the table has one. */
  @Nullable Column columnOf(String field) {
    return column(state.columnOf(field));
  }

  /** The columns of the relation that holds the values. */
  Map<String, Relation.Attribute> stored() {
    Relation data = state.mirror ? named : versions;
    return data == null ? Map.of() : data.columns();
  }

  @Nullable Column column(String columnName) {
    return columns.stream()
        .filter(column -> column.name().equals(columnName))
        .findFirst()
        .orElse(null);
  }

  /** The source's columns that the versions have. */
  List<Column> versionColumns() {
    return state.mirror ? key : columns;
  }

  String sql(String suffix) {
    return Names.qualified(name, suffix);
  }

  /** The relation that holds the values. */
  String dataSql() {
    return sql(state.mirror ? "" : Names.VERSIONS);
  }

  /** The condition under which a row of {@link #dataSql} is live. */
  String live(String alias) {
    return state.mirror ? "true" : "NOT " + alias + "._pawl_deleted";
  }

  /** The condition that a relation's key equals what {@code other} gives for each key column. */
  String keyEquals(String alias, Function<Column, String> other) {
    return key.stream()
        .map(column -> alias + "." + column.sql() + " = " + other.apply(column))
        .collect(Collectors.joining(" AND "));
  }

  /** The key, for a sort that is quick and puts rows about where an index has them. */
  String keyOrder(String alias, Function<Column, String> name) {
    return Names.join(
        key,
        column ->
            alias + "." + name.apply(column) + (column.type().isText() ? " COLLATE \"C\"" : ""));
  }

  String sameKey(String a, String b) {
    return keyEquals(a, column -> b + "." + column.sql());
  }

  String stagedKey(String alias) {
    return keyEquals(alias, column -> "s." + column.staged());
  }

  /** The condition that any of some columns has a value. */
  static String anySet(String alias, List<Column> columns) {
    return columns.stream()
        .map(column -> alias + "." + column.sql() + " IS NOT NULL")
        .collect(Collectors.joining(" OR ", "(", ")"));
  }

  /** A row as column names and values, which outlasts a change in the columns' places. */
  Map<String, @Nullable String> byName(@Nullable String[] row) {
    Map<String, @Nullable String> values = new LinkedHashMap<>();
    columns.forEach(column -> values.put(column.name(), row[column.index()]));
    return values;
  }

  /** A column that was added since takes what the table's other old rows took. */
  @Nullable String[] byPlace(Map<?, ?> values) {
    return columns.stream()
        .map(
            column ->
                values.containsKey(column.name())
                    ? (String) values.get(column.name())
                    : state.fillOf(column.name()))
        .toArray(String[]::new);
  }

  /** Stops unless the table can safely be written. */
  Table requireSound() {
    requireAllRowsVisible(state.mirror ? named : null, "");
    requireAllRowsVisible(versions, Names.VERSIONS);
    requireAllRowsVisible(history, Names.HISTORY);
    if (!isBuilt()) {
      return this;
    }
    if (versions == null) {
      throw versionsGone(name);
    }
    if (state.mirror && (named == null || !named.isTable())) {
      throw unsound(
          "the mirror " + name + " is gone",
          "restore it, or create it again and " + SNAPSHOT_AGAIN);
    }
    if (!state.mirror && named != null && !named.kind().equals("v")) {
      throw unsound(
          name + " is no longer Pawl's view",
          "rename it, so that Pawl can make the view again; or, to keep it as a mirror, rename "
              + sql(Names.VERSIONS)
              + " out of the way and reset the connector's offsets");
    }
    if (key.size() == state.key.size()) {
      requireUnique(versions, Names.VERSIONS, state.key);
      if (state.mirror) {
        requireUnique(requireNonNull(named), "", state.key);
      }
    }
    return this;
  }

  /** Row security makes an UPDATE or DELETE pass over rows without an error. */
  private void requireAllRowsVisible(@Nullable Relation relation, String suffix) {
    if (relation != null && relation.rowsHidden()) {
      throw unsound(
          "row security on " + sql(suffix) + " may hide rows from Pawl's role",
          "as the table's owner, run CREATE POLICY pawl ON "
              + sql(suffix)
              + " TO <Pawl's role> USING (true), and exempt that role from restrictive policies; or give it BYPASSRLS");
    }
  }

  void requireUnique(Relation relation, String suffix, List<String> keyColumns) {
    if (!relation.uniqueKeys().contains(Set.copyOf(keyColumns))) {
      throw unsound(
          sql(suffix) + " has no unique key on " + keyColumns,
          "run CREATE UNIQUE INDEX ON "
              + sql(suffix)
              + " ("
              + Names.join(keyColumns, Names::quote)
              + ")");
    }
  }

  static Stop versionsGone(TableName name) {
    return unsound(
        "the versions of " + name + " are gone while the checkpoints stand",
        "restore them from a backup; or, to rebuild the table from Kafka, stop the connector, reset its offsets and resume it");
  }

  static Stop unsound(String problem, String remedy) {
    return new Stop(Code.INVALID_TARGET_KEY_OR_STATE, problem, remedy);
  }
}
