package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Attribute;
import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.ChangeSource.Grouping;
import dev.pawl.model.ColumnType;
import dev.pawl.model.Shape;
import dev.pawl.model.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One target table as it was when it was read: its owner, Pawl's state for it, and its columns. */
public final class TableSchema {
  /**
   * A table's row in `pawl.tables`.
   *
   * @param id 0 until it has one
   * @param connector null for a table that `pawl sync` keeps
   */
  public record Registration(
      int id, @Nullable String connector, Set<String> topics, TableState state) {
    public static final Registration NONE = new Registration(0, null, Set.of(), TableState.NEW);
  }

  /**
   * The key of a table whose rows have none. It is no column of theirs, and has no place in a row.
   */
  private static final Column ROW_ID =
      new Column(
          Short.MAX_VALUE,
          new Attribute(TableState.ROW_ID, ColumnType.of("bytea"), false, false, null, false, null),
          TableState.ROW_ID,
          true);

  private static final int MAX_CACHED_SOURCES = 5_000;

  private final TableName name;
  private final Registration registration;
  private final Map<String, Attribute> stored;
  private final boolean needsAlignment;
  private final List<Column> columns;
  private final List<Column> key;
  private final Map<String, String> ownTypes;
  private final Map<Integer, ShapeMapper> mappers = new HashMap<>();
  private final IdentityHashMap<ChangeSource, ShapeMapper> mappersBySource =
      new IdentityHashMap<>();

  /**
   * Describes a table.
   *
   * @param stored the columns of the relation that holds the values
   */
  public TableSchema(TableName name, Registration registration, Map<String, Attribute> stored) {
    this(name, registration, stored, Map.of(), false);
  }

  private TableSchema(
      TableName name,
      Registration registration,
      Map<String, Attribute> stored,
      Map<String, String> ownTypes,
      boolean needsAlignment) {
    this.ownTypes = ownTypes;
    this.name = name;
    this.registration = registration;
    this.stored = stored;
    this.needsAlignment = needsAlignment;
    Map<String, String> fields = registration.state().aliasesByColumn();
    List<Column> named = new ArrayList<>();
    for (Attribute attribute : stored.values()) {
      String field = fields.get(attribute.name());
      if (field != null && !attribute.generated()) {
        named.add(
            new Column(
                named.size(),
                attribute,
                Identifiers.fit(field, ""),
                registration.state().key().contains(attribute.name())));
      }
    }
    columns = List.copyOf(named);
    key =
        registration.state().lacksKey()
            ? List.of(ROW_ID)
            : columns.stream().filter(Column::key).toList();
  }

  /** The table in a database that has these base types, each with its spelling there. */
  public TableSchema withTypes(Map<String, String> types) {
    return new TableSchema(name, registration, stored, types, needsAlignment);
  }

  /** For a table whose view or history does not follow its columns. */
  public TableSchema needingAlignment() {
    return new TableSchema(name, registration, stored, ownTypes, true);
  }

  /** The table with the topics and the state of a plan that changes no column. */
  public TableSchema after(SchemaPlan plan) {
    return new TableSchema(
        name,
        new Registration(registration.id(), registration.connector(), plan.topics(), plan.state()),
        stored,
        ownTypes,
        needsAlignment);
  }

  /** The type of a new column for a field that has a schema. */
  ColumnType typeFor(Shape.Field field) {
    String wanted = field.wire().ownType();
    String base = wanted == null ? "" : ColumnType.of(wanted).base();
    String spelt = ownTypes.get(base);
    return wanted == null || spelt == null
        ? requireNonNull(field.type())
        : ColumnType.of(spelt + wanted.substring(base.length()));
  }

  public TableName name() {
    return name;
  }

  public Registration registration() {
    return registration;
  }

  public TableState state() {
    return registration.state();
  }

  public Map<String, Attribute> stored() {
    return stored;
  }

  public boolean needsAlignment() {
    return needsAlignment;
  }

  public List<Column> columns() {
    return columns;
  }

  public List<Column> key() {
    return key;
  }

  public ShapeMapper mapperOf(ChangeSource source) {
    ShapeMapper mapper = mappersBySource.get(source);
    if (mapper == null) {
      if (mappersBySource.size() >= MAX_CACHED_SOURCES) {
        mappersBySource.clear();
      }
      mapper = mapper(state().numberOf(source));
      mappersBySource.put(source, mapper);
    }
    return mapper;
  }

  /**
   * For a null value, which does not name its source table. Returns null if its key needs the name
   * of a shard, and its topic has several.
   */
  public @Nullable ShapeMapper mapperOfNull(String topic, Shape key) {
    if (state().key().size() <= key.fields().size() || state().shardColumns().isEmpty()) {
      return mapper(0);
    }
    int[] numbers =
        IntStream.range(0, state().sources().size())
            .filter(number -> topic.equals(state().source(number).topic()))
            .toArray();
    return numbers.length == 1 ? mapper(numbers[0]) : null;
  }

  private ShapeMapper mapper(int number) {
    return mappers.computeIfAbsent(number, absent -> new ShapeMapper(this, number));
  }

  /** Whether the versions have been made, which takes a record that shows the key. */
  public boolean isBuilt() {
    return !state().key().isEmpty();
  }

  /** Whether the columns are the user's, so that Pawl matches their names and never retypes one. */
  boolean belongsToUser() {
    return state().mirror();
  }

  /** The relation that holds the values, for a remedy. */
  String valuesSql() {
    return Identifiers.qualified(name, belongsToUser() ? "" : Identifiers.VERSIONS);
  }

  /** Whether one key's records can come through several partitions, even if none has been added. */
  public boolean keysMove() {
    return state().scatters()
        || (registration.topics().size() > 1 && state().shardColumns().isEmpty());
  }

  public boolean keyHasSpellings() {
    return key.stream().anyMatch(column -> column.attribute().hasSpellings());
  }

  @Nullable Column column(String columnName) {
    return columns.stream()
        .filter(column -> column.name().equals(columnName))
        .findFirst()
        .orElse(null);
  }

  /** The column that holds a field, if the table has one. */
  public @Nullable Column columnOf(String field) {
    return column(state().columnOf(field));
  }

  /** A row as column names and values, which outlasts a change in the columns' places. */
  public Map<String, @Nullable String> byName(@Nullable String[] row) {
    Map<String, @Nullable String> values = new LinkedHashMap<>();
    columns.forEach(column -> values.put(column.name(), row[column.index()]));
    return values;
  }

  /** A column that was added since takes what the table's other old rows took. */
  public @Nullable String[] byPlace(Map<?, ?> values) {
    Map<String, String> fills =
        state().grouping() == Grouping.SHARDED ? Map.of() : state().fillsOf(0);
    return columns.stream()
        .map(
            column ->
                values.containsKey(column.name())
                    ? (String) values.get(column.name())
                    : fills.get(column.name()))
        .toArray(String[]::new);
  }
}
