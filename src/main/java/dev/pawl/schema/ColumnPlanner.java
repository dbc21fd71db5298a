package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Attribute;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ChangeSource.Grouping;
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
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Works out which changes of columns take a table to a new shape, and whether they are safe. */
public final class ColumnPlanner {
  /** PostgreSQL allows 1,600 columns, and Pawl needs some for itself. */
  private static final int MAX_COLUMNS = 1570;

  private final TableSchema table;
  private final NewShape next;
  private final ColumnPolicy naming;
  private final Map<String, String> columnsByField;
  private final boolean sharded;
  private final List<SchemaChange> changes = new ArrayList<>();
  private final List<FieldBinding> bindings = new ArrayList<>();
  private final ColumnWidener widener;
  private TableState state;
  private boolean newForm;

  private ColumnPlanner(
      TableSchema table, NewShape next, ColumnPolicy naming, Map<String, String> columnsByField) {
    this.table = table;
    this.next = next;
    this.naming = naming;
    this.columnsByField = columnsByField;
    state = table.state();
    sharded = state.grouping() == Grouping.SHARDED;
    widener = new ColumnWidener(table.belongsToUser(), changes);
  }

  /** Plans the changes of columns, and leaves the table's topics as they are. */
  public static OrStop<SchemaPlan> plan(TableSchema table, NewShape next, ColumnPolicy naming) {
    Stop stop = unusable(table, next);
    if (stop != null) {
      return OrStop.stopped(stop);
    }
    OrStop<Map<String, String>> columns =
        ColumnMatcher.match(
            table,
            next.source(),
            Stream.concat(next.shape().fields().stream(), onlyInKey(next)).toList(),
            naming);
    if (columns.isStopped()) {
      return OrStop.stopped(columns.stop());
    }
    ColumnPlanner planner = new ColumnPlanner(table, next, naming, columns.value());
    stop = table.isBuilt() ? planner.alter() : planner.build();
    return stop != null ? OrStop.stopped(stop) : OrStop.of(planner.result());
  }

  private SchemaPlan result() {
    SourceTable source = state.source(next.source());
    List<RecordedShape> shapes = new ArrayList<>(source.keyOnly() ? List.of() : source.shapes());
    // The field lists can change at any record, even one that is older than the last shape.
    RecordedShape last = source.newest();
    boolean keepsAge = last != null && last.differsInListsOnly(next.shape());
    shapes.add(
        new RecordedShape(
            keepsAge ? requireNonNull(last).since().max(next.since()) : next.since(),
            keepsAge ? Math.max(requireNonNull(last).time(), next.time()) : next.time(),
            bindings,
            next.sentAt(),
            last != null,
            newForm,
            next.shape().omitted()));
    return new SchemaPlan(
        table.name(),
        changes,
        table.registration().topics(),
        state.withSource(next.source(), source.withShapes(shapes, next.keyOnly())));
  }

  /** The field that ByLogicalTableRouter adds to a key is the only one that a row may lack. */
  private static Stream<Shape.Field> onlyInKey(NewShape next) {
    return next.key().fields().stream()
        .filter(field -> !next.shape().names().contains(field.name()));
  }

  private static @Nullable Stop unusable(TableSchema table, NewShape next) {
    if (next.shape().fields().size() > MAX_COLUMNS) {
      return new Stop(
          StopCode.INCOMPATIBLE_COLUMN_TYPE,
          table.name() + " would have over " + MAX_COLUMNS + " columns",
          "leave some out with the source's column.exclude.list");
    }
    if (onlyInKey(next).count() > (next.routed() ? 1 : 0)) {
      return new Stop(
          StopCode.MISSING_KEY,
          "the rows of "
              + table.name()
              + " lack the key's fields "
              + Identifiers.listed(next.key().names()),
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
    List<String> shardColumns =
        Stream.concat(
                Stream.ofNullable(naming.shardColumn()),
                onlyInKey(next).map(field -> columnOf(field.name())))
            .toList();
    List<String> key =
        next.key().fields().isEmpty()
            ? List.of(TableState.ROW_ID)
            : Stream.concat(next.key().names().stream().map(this::columnOf), shardColumns.stream())
                .distinct()
                .toList();
    state = state.withKey(key, shardColumns);
    Map<String, String> columns = new LinkedHashMap<>();
    changes.add(new SchemaChange.CreateVersions(columns, key));
    for (Shape.Field field : next.shape().fields()) {
      String column = columnOf(field.name());
      Attribute stored = table.stored().get(column);
      bind(field, column, field.fill());
      if (!table.belongsToUser()) {
        columns.put(column, table.typeFor(field).name());
      } else if (stored != null && key.contains(column)) {
        columns.put(column, stored.definition());
      } else if (stored == null && !add(field)) {
        return untypedColumn(field);
      }
    }
    for (String column : shardColumns) {
      Attribute stored = table.stored().get(column);
      if (stored == null && table.belongsToUser()) {
        return Stop.invalidTarget(
            "the mirror %s has no column %s to keep its shards apart"
                .formatted(table.name(), column),
            "add it as text, and make it part of the mirror's unique key");
      }
      columns.put(column, stored == null ? ColumnType.TEXT.name() : stored.definition());
    }
    return null;
  }

  private @Nullable Stop alter() {
    SourceTable own = state.source(next.source());
    RecordedShape last = own.newest();
    // Another source table may have been through the same change, and have settled its columns.
    RecordedShape twin =
        state.sources().size() == 1
                || own.shapes().stream().anyMatch(known -> known.describes(next.shape()))
            ? null
            : state.describing(next.shape()).filter(this::isIntact).orElse(null);
    Map<String, String> formerNames = new HashMap<>();
    if (twin != null) {
      twin.bindings().forEach(binding -> columnsByField.put(binding.field(), binding.column()));
    } else if (last != null && !own.keyOnly() && next.shape().isTyped()) {
      OrStop<Map<String, String>> renames =
          new RenameDetector(table).toNewer(own, next, columnsByField);
      if (renames.isStopped()) {
        return renames.stop();
      }
      renames.value().forEach((from, to) -> formerNames.put(to, from));
    }
    if (!hasSameKey(own, formerNames)) {
      return ShapeMapper.keyChanged(table, next.key());
    }
    for (Shape.Field sent : next.shape().fields()) {
      boolean wasOmitted = last != null && last.omitted().contains(sent.name());
      // The rows from while it was left out have values of their own at the source, and not its
      // default.
      Shape.Field field =
          wasOmitted
              ? new Shape.Field(
                  sent.name(), sent.type(), null, sent.wire(), sent.hiddenToast(), sent.adapter())
              : sent;
      FieldBinding before =
          last == null
              ? null
              : twin != null
                  ? last.bindingTo(columnOf(field.name()))
                  : last.binding(formerNames.getOrDefault(field.name(), field.name()));
      if (!follow(field, before, last == null)) {
        return untypedColumn(field);
      }
      if (wasOmitted) {
        changes.add(new SchemaChange.IncludeColumn(columnOf(field.name())));
      } else if (last != null
          && !own.keyOnly()
          && (twin == null || sharded)
          && !wasConverted(field, before)) {
        ShapeDoubts.ofNewer(columnOf(field.name()), before, field, next)
            .ifPresent(doubt -> changes.add(new SchemaChange.RaiseDoubt(doubt.at(next.since()))));
      }
    }
    return null;
  }

  /**
   * Whether the user, or a repair, has seen to a field's change of type. Pawl stops for one that
   * could alter values.
   */
  private boolean wasConverted(Shape.Field field, @Nullable FieldBinding before) {
    Attribute stored = table.stored().get(columnOf(field.name()));
    if (before == null || before.type() == null || field.type() == null || stored == null) {
      return false;
    }
    return ColumnType.of(before.type()).widenedTo(field.type()) == null
        || (!table.belongsToUser() && !sharded && stored.type().isOfSameFamily(field.type()));
  }

  private boolean isIntact(RecordedShape shape) {
    return shape.bindings().stream()
        .allMatch(binding -> table.stored().containsKey(binding.column()));
  }

  private boolean hasSameKey(SourceTable own, Map<String, String> formerNames) {
    if (state.lacksKey() || next.key().fields().isEmpty()) {
      return state.lacksKey() && next.key().fields().isEmpty();
    }
    Stream<String> sent =
        next.key().names().stream()
            .map(
                name ->
                    formerNames.containsKey(name)
                        ? requireNonNull(own.binding(formerNames.get(name))).column()
                        : columnOf(name));
    return Stream.concat(sent, Stream.ofNullable(naming.shardColumn()))
        .collect(Collectors.toSet())
        .equals(Set.copyOf(state.key()));
  }

  /**
   * Plans for one field, given what it was in the last shape. Returns false if it has no type to
   * add.
   *
   * @param joins whether this is the first shape of a source table that joins others
   */
  private boolean follow(Shape.Field field, @Nullable FieldBinding before, boolean joins) {
    String column = columnOf(field.name());
    Attribute stored = table.stored().get(column);
    if (before != null && !before.column().equals(column)) {
      stored = stored != null ? stored : table.stored().get(before.column());
      changes.add(new SchemaChange.RenameColumn(before.column(), column));
      state = state.renaming(before.column(), column);
    }
    bind(field, column, before != null && stored != null ? before.fill() : field.fill());
    if (stored == null && !add(field)) {
      return false;
    }
    if (stored != null
        && isAddedByHand(column, before)
        && !joins
        && !sharded
        && field.fill() != null) {
      changes.add(new SchemaChange.AddColumn(column, stored.type(), field.fill()));
    }
    if (sharded && !joins && before == null && field.fill() != null) {
      changes.add(new SchemaChange.FillColumn(column, field.fill(), next.source()));
    }
    if (stored != null && field.type() != null) {
      if (before != null && before.differsInFormOnly(field)) {
        newForm = true;
        widener.makeRoom(column, stored.type(), field.type());
      } else if (joins || (before == null && state.sources().size() > 1)) {
        widener.admit(column, stored.type(), field.type(), table.typeFor(field));
      } else {
        widener.widen(
            column,
            stored.type(),
            before == null ? null : before.type(),
            before == null ? table.typeFor(field) : field.type());
      }
    }
    return true;
  }

  /**
   * Where Pawl may not add a mirror's column, the user has, and its old rows may still lack the
   * default.
   */
  private boolean isAddedByHand(String column, @Nullable FieldBinding before) {
    return table.belongsToUser()
        && !naming.altersMirrors()
        && before == null
        && !state.source(next.source()).keyOnly()
        && table.column(column) == null;
  }

  private void bind(Shape.Field field, String column, @Nullable String fill) {
    FieldBinding known = state.source(next.source()).binding(field.name());
    String name = naming.nameOf(field);
    String shownAs = Identifiers.column(name).equals(column) ? name : field.name();
    bindings.add(
        FieldBinding.of(
            field,
            column,
            known != null && known.column().equals(column) ? known.shownAs() : shownAs,
            fill));
  }

  private boolean add(Shape.Field field) {
    return field.type() != null
        && changes.add(
            new SchemaChange.AddColumn(
                columnOf(field.name()), table.typeFor(field), sharded ? null : field.fill()));
  }

  private Stop untypedColumn(Shape.Field field) {
    return new Stop(
        StopCode.INCOMPATIBLE_COLUMN_TYPE,
        "%s has no column %s, and the record has no schema to give its type"
            .formatted(table.name(), field.name()),
        "add or rename the column in %s, or send schemas with schemas.enable=true on the source's converters"
            .formatted(table.valuesSql()));
  }

  private String columnOf(String field) {
    return requireNonNull(columnsByField.get(field));
  }
}
