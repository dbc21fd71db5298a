package dev.pawl.schema;

import dev.pawl.model.TableName;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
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

  private final TableName name;
  private final Registration registration;
  private final Map<String, Attribute> stored;
  private final boolean needsAlignment;
  private final List<Column> columns;
  private final List<Column> key;
  private final ShapeMapper mappings = new ShapeMapper(this);

  /**
   * Describes a table.
   *
   * @param stored the columns of the relation that holds the values
   * @param needsAlignment whether its view or its history does not follow those columns
   */
  public TableSchema(
      TableName name,
      Registration registration,
      Map<String, Attribute> stored,
      boolean needsAlignment) {
    this.name = name;
    this.registration = registration;
    this.stored = stored;
    this.needsAlignment = needsAlignment;
    Map<String, String> fields = registration.state().fieldsByColumn();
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
    key = columns.stream().filter(Column::key).toList();
  }

  public TableSchema needingAlignment() {
    return new TableSchema(name, registration, stored, true);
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

  public ShapeMapper mappings() {
    return mappings;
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
    return columns.stream()
        .map(
            column ->
                values.containsKey(column.name())
                    ? (String) values.get(column.name())
                    : state().fillOf(column.name()))
        .toArray(String[]::new);
  }
}
