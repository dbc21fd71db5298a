package dev.pawl.postgres.table;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.schema.TableSchema;
import dev.pawl.schema.TableState;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One target table at one moment: Pawl's state for it, and its relations in the catalog. It never
 * changes.
 */
public final class Table {
  /** A column by which a table of waiting rows is told from one of the user's. */
  private static final String PENDING_MARK = "_pawl_trouble";

  public final TableSchema schema;

  /** These repeat the parts of {@link #schema} that most statements need. */
  public final TableName name;

  public final int id;
  public final @Nullable String connector;
  public final Set<String> topics;
  public final TableState state;
  public final List<Column> columns;
  public final List<Column> key;

  /** The relation with the table's own name: Pawl's view or the user's mirror. */
  public final @Nullable Relation named;

  public final @Nullable Relation versions;
  public final @Nullable Relation history;

  /** Whatever has the name of the view of periods, which may be the user's own. */
  public final @Nullable Relation periods;

  /** The rows that wait for a foreign key. Only a connector's mirror that has had one has this. */
  public final @Nullable Relation pending;

  /** Those in force that the mirror has, or that refer to it. */
  public final List<ForeignKey> foreignKeys;

  public final Storage storage;

  public static Table load(Db db, TableName name) {
    return load(db, List.of(name)).get(0);
  }

  /** Reads any number of tables with the same few queries. */
  public static List<Table> load(Db db, List<TableName> names) {
    return load(db, names, () -> TableRegistry.read(db, names));
  }

  /**
   * Reads tables whose states are known. A state grows with its source tables, and is slow to read.
   */
  public static List<Table> load(Db db, Map<TableName, TableSchema.Registration> known) {
    return load(db, List.copyOf(known.keySet()), () -> List.copyOf(known.values()));
  }

  private static List<Table> load(
      Db db, List<TableName> names, Supplier<List<TableSchema.Registration>> registrations) {
    // Planned freely, the catalog queries take thirty times as long.
    return db.withKeyPlanner(
        () -> {
          List<TableSchema.Registration> stored = registrations.get();
          List<Map<String, Relation>> relations =
              Relation.findAll(db, names, Identifiers.RELATIONS);
          return IntStream.range(0, names.size())
              .mapToObj(i -> of(db, names.get(i), stored.get(i), relations.get(i)))
              .toList();
        });
  }

  private static Table of(
      Db db, TableName name, TableSchema.Registration stored, Map<String, Relation> relations) {
    Relation named = relations.get("");
    TableState state =
        stored.state().key().isEmpty()
            ? stored.state().asMirror(named != null && named.isTable())
            : stored.state();
    return new Table(
        name,
        new TableSchema.Registration(stored.id(), stored.connector(), stored.topics(), state),
        relations,
        state.mirror() && named != null && !state.replica()
            ? ForeignKey.touching(db, named.oid())
            : List.of());
  }

  /** Waits until it has a table to itself, and reads it. */
  public static Table take(Db db, TableName name) {
    TableRegistry.lockAlone(db, List.of(name));
    return load(db, name);
  }

  private Table(
      TableName name,
      TableSchema.Registration stored,
      Map<String, Relation> relations,
      List<ForeignKey> foreignKeys) {
    this.name = name;
    this.foreignKeys = foreignKeys;
    id = stored.id();
    connector = stored.connector();
    topics = stored.topics();
    state = stored.state();
    named = relations.get("");
    versions = relations.get(Identifiers.VERSIONS);
    history = relations.get(Identifiers.HISTORY);
    periods = relations.get(Identifiers.PERIODS);
    Relation waiting = relations.get(Identifiers.PENDING);
    pending =
        state.mirror() && waiting != null && waiting.typeOf(PENDING_MARK) != null ? waiting : null;
    Relation values = state.mirror() ? named : versions;
    schema = new TableSchema(name, stored, values == null ? Map.of() : values.columns());
    columns = schema.columns();
    key = schema.key();
    storage = state.mirror() ? new MirrorStorage(this) : new VersionsStorage(this);
  }

  /** Stores another state, and returns the table as it then is. */
  public Table withState(Db db, TableState next) {
    return load(db, Map.of(name, register(db, connector, topics, next))).get(0);
  }

  /** Stores the state of a table that may be new, or have another owner or more topics. */
  public TableSchema.Registration register(
      Db db, @Nullable String owner, Set<String> fedBy, TableState next) {
    int saved = TableRegistry.save(db, name, owner, fedBy, next).orElse(id);
    return new TableSchema.Registration(saved, owner, fedBy, next);
  }

  /** The table after DDL. */
  public Table reloaded(Db db) {
    return load(db, Map.of(name, schema.registration())).get(0);
  }

  /** Forgets the key, shapes and floor of a table whose versions were dropped. History stays. */
  public Table startAgain(Db db, boolean fromPart) {
    if (pending != null) {
      db.update("DROP TABLE " + sql(Identifiers.PENDING));
    }
    return withState(db, state.startedAgain(history != null, fromPart));
  }

  public boolean isBuilt() {
    return schema.isBuilt();
  }

  /** Whether a write to any of the table's relations can run a trigger of the user's. */
  public boolean runsUserCode() {
    return Stream.of(storage.relation(), versions, history)
            .anyMatch(relation -> relation != null && relation.hasTriggers())
        || referrers().stream().anyMatch(key -> key.actsOnDelete() || key.actsOnUpdate());
  }

  /** The table's name as the catalog has it. */
  public TableName catalogName() {
    return new TableName(Identifiers.fit(name.schema(), ""), Identifiers.fit(name.table(), ""));
  }

  /** The foreign keys that the mirror has. */
  public List<ForeignKey> references() {
    return foreignKeys.stream().filter(key -> key.child().equals(catalogName())).toList();
  }

  /** The foreign keys that refer to the mirror. */
  public List<ForeignKey> referrers() {
    return foreignKeys.stream().filter(key -> key.parent().equals(catalogName())).toList();
  }

  /** The columns, with the one that stands for a key where the rows have none. */
  public List<Column> columnsAndKey() {
    return state.lacksKey() ? Stream.concat(columns.stream(), key.stream()).toList() : columns;
  }

  /** The columns that an update sets: a key too, if its spelling can change while it stays. */
  public List<Column> updatable(List<Column> among) {
    return among.stream()
        .filter(column -> !column.key() || column.attribute().hasSpellings())
        .toList();
  }

  public String sql(String suffix) {
    return Identifiers.qualified(name, suffix);
  }

  /** The condition that a relation's key equals what {@code other} gives for each key column. */
  String keyEquals(String alias, Function<Column, String> other) {
    return key.stream()
        .map(column -> alias + "." + column.sql() + " = " + other.apply(column))
        .collect(Collectors.joining(" AND "));
  }

  /** The key, for a sort that is quick and puts rows about where an index has them. */
  public String keyOrder(String alias, Function<Column, String> name) {
    return Identifiers.join(
        key,
        column ->
            alias + "." + name.apply(column) + (column.type().isText() ? " COLLATE \"C\"" : ""));
  }

  public String sameKey(String a, String b) {
    return keyEquals(a, column -> b + "." + column.sql());
  }

  public String stagedKey(String alias) {
    return keyEquals(alias, column -> "s." + column.staged());
  }

  /** The condition that any of some columns has a value. */
  static String anySet(String alias, List<Column> columns) {
    return columns.isEmpty()
        ? "false"
        : columns.stream()
            .map(column -> alias + "." + column.sql() + " IS NOT NULL")
            .collect(Collectors.joining(" OR ", "(", ")"));
  }

  /** Stops if this role may not see all the table's rows. */
  public Table requireReadable() {
    requireAllRowsVisible(storage.relation(), storage.suffix());
    requireAllRowsVisible(versions, Identifiers.VERSIONS);
    requireAllRowsVisible(history, Identifiers.HISTORY);
    return this;
  }

  /** Stops unless the table can safely be written. */
  public Table requireSound() {
    requireReadable();
    if (!isBuilt()) {
      return this;
    }
    if (versions == null) {
      throw new StopException(versionsGone(name));
    }
    storage.requireIntact();
    if (key.size() == state.key().size() && !state.lacksKey()) {
      requireUnique(versions, Identifiers.VERSIONS, state.key());
      requireUnique(requireNonNull(storage.relation()), storage.suffix(), state.key());
    }
    return this;
  }

  /** Row security makes an UPDATE or DELETE pass over rows without an error. */
  private void requireAllRowsVisible(@Nullable Relation relation, String suffix) {
    if (relation != null && relation.rowsHidden()) {
      throw new StopException(
          Stop.invalidTarget(
              "row security on " + sql(suffix) + " may hide rows from Pawl's role",
              "as the table's owner, run CREATE POLICY pawl ON "
                  + sql(suffix)
                  + " TO <Pawl's role> USING (true), and exempt that role from restrictive policies; or give it BYPASSRLS"));
    }
  }

  public void requireUnique(Relation relation, String suffix, List<String> keyColumns) {
    if (!relation.isUniqueOn(keyColumns)) {
      throw new StopException(
          Stop.invalidTarget(
              sql(suffix) + " has no unique key on " + Identifiers.listed(keyColumns),
              "run CREATE UNIQUE INDEX ON "
                  + sql(suffix)
                  + " ("
                  + Identifiers.join(
                      Stream.concat(keyColumns.stream(), relation.partitionColumns().stream())
                          .distinct()
                          .toList(),
                      Identifiers::quote)
                  + ")"));
    }
  }

  public static Stop versionsGone(TableName name) {
    return Stop.invalidTarget(
        "the versions of " + name + " are gone while the checkpoints stand",
        "restore them from a backup; or, to rebuild the table from Kafka, stop the connector, reset its offsets and resume it");
  }
}
