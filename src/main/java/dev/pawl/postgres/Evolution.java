package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Code;
import dev.pawl.core.ColumnType;
import dev.pawl.core.Position;
import dev.pawl.core.Shape;
import dev.pawl.core.Stop;
import dev.pawl.postgres.TableState.Known;
import dev.pawl.postgres.TableState.Slot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Takes a table to a new shape: decides what is safe, and has {@link Ddl} do it. */
final class Evolution {
  /** PostgreSQL allows 1,600 columns, and Pawl needs some for itself. */
  private static final int MAX_COLUMNS = 1580;

  /**
   * A shape, and what is known of the record that has it.
   *
   * @param addsLast whether the source always puts a new column last
   * @param rewritesAll whether it comes with a snapshot, which sends every row again
   * @param keyOnly whether the record has no row, so that its key has to stand for one
   * @param sentAt when the record was sent, in microseconds
   */
  record Next(
      Shape shape,
      Shape key,
      Position since,
      long time,
      long sentAt,
      boolean addsLast,
      boolean rewritesAll,
      boolean keyOnly) {}

  private final Db db;
  private final Table table;
  private final Next next;
  private final Ddl ddl;
  private final ColumnNames columnNames;
  private final Map<String, ColumnType> widened = new LinkedHashMap<>();

  private Evolution(Db db, Table table, Next next) {
    this.db = db;
    this.table = table;
    this.next = next;
    ddl = new Ddl(db, table);
    columnNames = new ColumnNames(table, next.shape());
  }

  /** Changes the relations and the state of a table that the caller holds exclusively. */
  static Table advance(Db db, Table table, Next next, @Nullable String owner) {
    if (next.shape().fields().size() > MAX_COLUMNS) {
      throw new Stop(
          Code.INCOMPATIBLE_COLUMN_TYPE,
          table.name + " would have over " + MAX_COLUMNS + " columns",
          "leave some out with the source's column.exclude.list");
    }
    if (!next.shape().names().containsAll(next.key().names())) {
      throw new Stop(
          Code.MISSING_KEY,
          "the rows of " + table.name + " lack the key's fields " + next.key().names(),
          "keep the key's columns in the source's column list and in any transform");
    }
    Evolution evolution = new Evolution(db, table, next);
    if (table.isBuilt()) {
      evolution.alter();
    } else {
      evolution.build();
    }
    evolution.widened.forEach(evolution.ddl::retype);
    table.state.keyOnly = next.keyOnly();
    Table changed = table.save(db, owner);
    evolution.ddl.reloaded(changed).align();

    return Table.load(db, table.name);
  }

  private void build() {
    TableState state = table.state;
    if (table.versions != null
        || (table.named != null && !state.mirror)
        || (table.history != null && !state.historyKept)) {
      throw Table.unsound(
          "a relation that Pawl did not make has a name that it needs for " + table.name,
          "drop or rename it, or change table.name.format");
    }
    if (!state.mirror && !next.shape().isTyped()) {
      throw new Stop(
          Code.INCOMPATIBLE_COLUMN_TYPE,
          "the records have no schema, and " + table.name + " does not exist to give their types",
          "create the table yourself, or send schemas with schemas.enable=true on the source's converters");
    }
    state.key = next.key().names().stream().map(columnNames::of).toList();
    Format.createSchema(db, Names.fit(table.name.schema(), ""));
    Map<String, String> columns = new LinkedHashMap<>();
    if (state.mirror) {
      table.requireUnique(requireNonNull(table.named), "", state.key);
      state.key.forEach(
          column -> columns.put(column, requireNonNull(table.stored().get(column)).definition()));
    } else {
      next.shape()
          .fields()
          .forEach(
              field ->
                  columns.put(Names.column(field.name()), requireNonNull(field.type()).name()));
    }
    ddl.createVersions(columns);
    List<Slot> slots = new ArrayList<>();
    for (Shape.Field field : next.shape().fields()) {
      if (state.mirror && !table.stored().containsKey(columnNames.of(field.name()))) {
        add(field);
      }
      slots.add(slot(field, field.fill()));
    }
    state.shapes.add(new Known(next.since(), next.time(), slots, 0, false));
  }

  private void alter() {
    Known last = requireNonNull(table.state.newest());
    Map<String, String> formerNames = new HashMap<>();
    if (!table.state.keyOnly && next.shape().isTyped()) {
      new Renames(table)
          .toNewer(last, next, columnNames)
          .forEach((from, to) -> formerNames.put(to, from));
    }
    Set<String> key =
        next.key().names().stream()
            .map(
                name ->
                    formerNames.containsKey(name)
                        ? table.state.columnOf(formerNames.get(name))
                        : columnNames.of(name))
            .collect(Collectors.toSet());
    if (!key.equals(Set.copyOf(table.state.key))) {
      throw Mappings.keyChanged(table, next.key());
    }
    List<Slot> slots = new ArrayList<>();
    boolean newForm = false;
    for (Shape.Field field : next.shape().fields()) {
      String column = columnNames.of(field.name());
      Slot before = last.slot(formerNames.getOrDefault(field.name(), field.name()));
      Relation.Attribute stored = table.stored().get(column);
      if (before != null && !before.column().equals(column)) {
        stored = stored != null ? stored : table.stored().get(before.column());
        ddl.rename(before.column(), column);
        table.state.renameColumn(before.column(), column);
      }
      if (stored == null) {
        add(field);
      } else if (before != null && before.differsInFormOnly(field)) {
        newForm = true;
        makeRoom(column, stored.type(), requireNonNull(field.type()));
      } else if (field.type() != null) {
        widen(column, stored.type(), before == null ? null : before.type(), field.type());
      }
      slots.add(slot(field, before != null && stored != null ? before.fill() : field.fill()));
    }
    if (table.state.keyOnly) {
      table.state.shapes.clear();
    }
    table.state.shapes.add(new Known(next.since(), next.time(), slots, next.sentAt(), newForm));
  }

  private void add(Shape.Field field) {
    if (field.type() == null) {
      throw new Stop(
          Code.INCOMPATIBLE_COLUMN_TYPE,
          "%s has no column %s, and the record has no schema to give its type"
              .formatted(table.name, field.name()),
          "add or rename the column in %s, or send schemas with schemas.enable=true on the source's converters"
              .formatted(table.dataSql()));
    }
    ddl.add(Names.column(field.name()), field.type(), field.fill());
  }

  /** A column keeps its kind of type when only the wire changes, and grows to take the new form. */
  private void makeRoom(String column, ColumnType stored, ColumnType sent) {
    ColumnType needed = stored;
    if (stored.isNumber() && (sent.isText() || sent.base().equals("numeric"))) {
      ColumnType wider = sent.isText() ? null : stored.widenedTo(sent);
      needed = wider != null ? wider : stored.like("numeric");
    } else if (stored.base().equals("text") && sent.base().equals("character")) {
      needed = sent;
    }
    if (!table.state.mirror && !needed.equals(stored)) {
      widened.put(column, needed);
    }
  }

  private void widen(
      String column, ColumnType stored, @Nullable String sentBefore, ColumnType sent) {
    boolean mirror = table.state.mirror;
    if (sent.name().equals(sentBefore)
        || sent.equals(stored)
        || (mirror && (sentBefore == null || sent.base().equals(stored.base())))) {
      return;
    }
    ColumnType before = sentBefore == null ? stored : ColumnType.of(sentBefore);
    ColumnType needed = before.widenedTo(sent);
    if (needed == null) {
      throw new Stop(
          Code.INCOMPATIBLE_COLUMN_TYPE,
          "column %s of %s changed from %s to %s, and the source did not send the converted values"
              .formatted(column, table.name, before, sent),
          "convert it as the source did: %s; then restart the task"
              .formatted(ddl.conversionScript(column, sent)));
    }
    ColumnType wider = stored.widenedTo(needed);
    if (!mirror && wider != null && !wider.equals(stored)) {
      widened.put(column, wider);
    }
  }

  private Slot slot(Shape.Field field, @Nullable String fill) {
    return Slot.of(field, columnNames.of(field.name()), fill);
  }
}
