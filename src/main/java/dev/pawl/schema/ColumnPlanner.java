package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.ColumnType;
import dev.pawl.model.OrStop;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Works out which changes of columns take a table to a new shape, and whether they are safe. */
public final class ColumnPlanner {
  /** PostgreSQL allows 1,600 columns, and Pawl needs some for itself. */
  private static final int MAX_COLUMNS = 1580;

  private final TableSchema table;
  private final NewShape next;
  private final Map<String, String> columnsByField;
  private final List<SchemaChange> changes = new ArrayList<>();
  private final List<FieldBinding> bindings = new ArrayList<>();
  private List<String> key;
  private List<RecordedShape> shapes;
  private boolean newForm;

  private ColumnPlanner(TableSchema table, NewShape next, Map<String, String> columnsByField) {
    this.table = table;
    this.next = next;
    this.columnsByField = columnsByField;
    key = table.state().key();
    shapes = table.state().keyOnly() ? List.of() : table.state().shapes();
  }

  /** Adds the changes of columns to a plan that has none. */
  public static OrStop<SchemaPlan> plan(TableSchema table, NewShape next, SchemaPlan base) {
    Stop stop = unusable(table, next);
    if (stop != null) {
      return OrStop.stopped(stop);
    }
    OrStop<Map<String, String>> columns = ColumnMatcher.match(table, next.shape());
    if (columns.isStopped()) {
      return OrStop.stopped(columns.stop());
    }
    ColumnPlanner planner = new ColumnPlanner(table, next, columns.value());
    stop = table.isBuilt() ? planner.alter() : planner.build();
    if (stop != null) {
      return OrStop.stopped(stop);
    }
    List<RecordedShape> shapes = new ArrayList<>(planner.shapes);
    shapes.add(
        new RecordedShape(
            next.since(),
            next.time(),
            planner.bindings,
            table.isBuilt() ? next.sentAt() : 0,
            planner.newForm));
    return OrStop.of(
        new SchemaPlan(
            table.name(),
            planner.changes,
            base.topics(),
            base.state().withShapes(planner.key, shapes, next.keyOnly())));
  }

  private static @Nullable Stop unusable(TableSchema table, NewShape next) {
    if (next.shape().fields().size() > MAX_COLUMNS) {
      return new Stop(
          StopCode.INCOMPATIBLE_COLUMN_TYPE,
          table.name() + " would have over " + MAX_COLUMNS + " columns",
          "leave some out with the source's column.exclude.list");
    }
    if (!next.shape().names().containsAll(next.key().names())) {
      return new Stop(
          StopCode.MISSING_KEY,
          "the rows of " + table.name() + " lack the key's fields " + next.key().names(),
          "keep the key's columns in the source's column list and in any transform");
    }
    if (!table.isBuilt() && !table.belongsToUser() && !next.shape().isTyped()) {
      return new Stop(
          StopCode.INCOMPATIBLE_COLUMN_TYPE,
          "the records have no schema, and " + table.name() + " does not exist to give their types",
          "create the table yourself, or send schemas with schemas.enable=true on the source's converters");
    }
    return null;
  }

  private @Nullable Stop build() {
    key = next.key().names().stream().map(this::columnOf).toList();
    Map<String, String> columns = new LinkedHashMap<>();
    changes.add(new SchemaChange.CreateVersions(columns, key));
    for (Shape.Field field : next.shape().fields()) {
      String column = columnOf(field.name());
      Attribute stored = table.stored().get(column);
      bindings.add(FieldBinding.of(field, column, field.fill()));
      if (!table.belongsToUser()) {
        columns.put(column, requireNonNull(field.type()).name());
      } else if (stored != null && key.contains(column)) {
        columns.put(column, stored.definition());
      } else if (stored == null && !add(field)) {
        return untypedColumn(field);
      }
    }
    return null;
  }

  private @Nullable Stop alter() {
    RecordedShape last = requireNonNull(table.state().newest());
    Map<String, String> formerNames = new HashMap<>();
    if (!table.state().keyOnly() && next.shape().isTyped()) {
      OrStop<Map<String, String>> renames =
          new RenameDetector(table).toNewer(last, next, columnsByField);
      if (renames.isStopped()) {
        return renames.stop();
      }
      renames.value().forEach((from, to) -> formerNames.put(to, from));
    }
    Set<String> sentKey =
        next.key().names().stream()
            .map(
                name ->
                    formerNames.containsKey(name)
                        ? table.state().columnOf(formerNames.get(name))
                        : columnOf(name))
            .collect(Collectors.toSet());
    if (!sentKey.equals(Set.copyOf(key))) {
      return ShapeMapper.keyChanged(table, next.key());
    }
    for (Shape.Field field : next.shape().fields()) {
      if (!follow(field, last.binding(formerNames.getOrDefault(field.name(), field.name())))) {
        return untypedColumn(field);
      }
    }
    return null;
  }

  /**
   * Plans for one field, given what it was in the last shape. Returns false if it has no type to
   * add.
   */
  private boolean follow(Shape.Field field, @Nullable FieldBinding before) {
    String column = columnOf(field.name());
    Attribute stored = table.stored().get(column);
    if (before != null && !before.column().equals(column)) {
      stored = stored != null ? stored : table.stored().get(before.column());
      rename(before.column(), column);
    }
    bindings.add(
        FieldBinding.of(
            field, column, before != null && stored != null ? before.fill() : field.fill()));
    if (stored == null) {
      return add(field);
    }
    if (before != null && before.differsInFormOnly(field)) {
      newForm = true;
      makeRoom(column, stored.type(), requireNonNull(field.type()));
    } else if (field.type() != null) {
      widen(column, stored.type(), before == null ? null : before.type(), field.type());
    }
    return true;
  }

  private void rename(String from, String to) {
    changes.add(new SchemaChange.RenameColumn(from, to));
    key = key.stream().map(column -> column.equals(from) ? to : column).toList();
    shapes = shapes.stream().map(shape -> shape.renaming(from, to)).toList();
  }

  private boolean add(Shape.Field field) {
    return field.type() != null
        && changes.add(
            new SchemaChange.AddColumn(columnOf(field.name()), field.type(), field.fill()));
  }

  private Stop untypedColumn(Shape.Field field) {
    return new Stop(
        StopCode.INCOMPATIBLE_COLUMN_TYPE,
        "%s has no column %s, and the record has no schema to give its type"
            .formatted(table.name(), field.name()),
        "add or rename the column in %s, or send schemas with schemas.enable=true on the source's converters"
            .formatted(table.valuesSql()));
  }

  /** A column keeps its kind of type when only the wire changes, and grows to take the new form. */
  private void makeRoom(String column, ColumnType stored, ColumnType sent) {
    if (stored.isNumber() && (sent.isText() || sent.base().equals("numeric"))) {
      ColumnType wider = sent.isText() ? null : stored.widenedTo(sent);
      retype(column, stored, wider != null ? wider : stored.like("numeric"));
    } else if (stored.base().equals("text") && sent.base().equals("character")) {
      retype(column, stored, sent);
    }
  }

  private void widen(
      String column, ColumnType stored, @Nullable String sentBefore, ColumnType sent) {
    if (sent.name().equals(sentBefore)
        || sent.equals(stored)
        || (table.belongsToUser() && (sentBefore == null || sent.base().equals(stored.base())))) {
      return;
    }
    ColumnType before = sentBefore == null ? stored : ColumnType.of(sentBefore);
    ColumnType needed = before.widenedTo(sent);
    if (needed == null) {
      // It goes first, so that its statements are for the table as the user finds it.
      changes.add(0, new SchemaChange.AskToConvert(column, before, sent));
    } else {
      retype(column, stored, Objects.requireNonNullElse(stored.widenedTo(needed), stored));
    }
  }

  private void retype(String column, ColumnType stored, ColumnType wanted) {
    if (!table.belongsToUser() && !wanted.equals(stored)) {
      changes.add(new SchemaChange.WidenColumn(column, wanted));
    }
  }

  private String columnOf(String field) {
    return requireNonNull(columnsByField.get(field));
  }
}
