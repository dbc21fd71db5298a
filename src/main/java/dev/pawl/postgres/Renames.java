package dev.pawl.postgres;

import dev.pawl.core.Code;
import dev.pawl.core.ColumnChanges;
import dev.pawl.core.ColumnType;
import dev.pawl.core.Shape;
import dev.pawl.core.Stop;
import dev.pawl.postgres.TableState.Known;
import dev.pawl.postgres.TableState.Slot;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Finds the fields that were renamed between two shapes of a table. What the user has done to the
 * table settles what the records leave open.
 */
record Renames(Table table) {
  private static final String FORMER_NAME = "formerly ";

  /** The new name of each field of the table's last shape that has one. */
  Map<String, String> toNewer(Known last, Evolution.Next next, ColumnNames columns) {
    Map<String, String> managed = table.state.fieldsByColumn();
    List<String> removedByUser = new ArrayList<>();
    List<String> addedByUser = new ArrayList<>();
    List<String> before = new ArrayList<>();
    List<String> after = new ArrayList<>();
    for (Slot slot : last.slots()) {
      (table.stored().containsKey(slot.column()) ? before : removedByUser).add(slot.field());
    }
    for (String name : next.shape().names()) {
      String column = columns.of(name);
      if (last.slot(name) != null || !table.stored().containsKey(column)) {
        after.add(name);
      } else if (!managed.containsKey(column)) {
        addedByUser.add(name);
      } else if (!next.rewritesAll()) {
        throw moved(List.of(name));
      }
    }
    after.removeAll(removedByUser);
    removedByUser.removeAll(next.shape().names());
    Map<String, String> renames =
        ColumnChanges.renames(
            before,
            after,
            next.addsLast() && last.isTyped(),
            (went, came) ->
                went.equals(came) ? moved(went) : unclearInNewer(went, came, next.shape()));
    for (int i = 0; i < Math.min(removedByUser.size(), addedByUser.size()); i++) {
      renames.put(removedByUser.get(i), addedByUser.get(i));
    }
    return renames;
  }

  /** As {@link #toNewer}, for a shape that turns out to precede a known one. */
  Map<String, String> ofOlder(Shape shape, Known next, boolean addsLast) {
    Map<String, String> renames = new HashMap<>();
    for (Slot slot : next.slots()) {
      Relation.Attribute attribute = table.stored().get(slot.column());
      String comment = attribute == null ? null : attribute.comment();
      if (comment != null && comment.startsWith(FORMER_NAME)) {
        renames.put(comment.substring(FORMER_NAME.length()), slot.field());
      }
    }
    // A name that has a column of its own was dropped, not renamed.
    List<String> before =
        shape.names().stream()
            .map(name -> renames.getOrDefault(name, name))
            .filter(
                name -> next.slot(name) != null || !table.stored().containsKey(Names.column(name)))
            .toList();
    if (next.isTyped() && shape.isTyped()) {
      renames.putAll(ColumnChanges.renames(before, next.fields(), addsLast, this::unclearInOlder));
    }
    return renames;
  }

  private Stop moved(List<String> fields) {
    return new Stop(
        Code.AMBIGUOUS_COLUMN_CHANGE,
        "columns %s of %s moved or came back, so their stored values may belong to other columns"
            .formatted(fields, table.name),
        "set aside each column that the source dropped and added again, as in ALTER TABLE %s RENAME COLUMN %s TO %s, then restart the task"
            .formatted(
                table.dataSql(), first(fields), Names.quote(Names.fit(fields.get(0), "_old"))));
  }

  private Stop unclearInNewer(List<String> went, List<String> came, Shape shape) {
    ColumnType type = shape.fields().get(shape.names().indexOf(came.get(0))).type();
    return new Stop(
        Code.AMBIGUOUS_COLUMN_CHANGE,
        "%s lost %s and gained %s, which could be a rename or a drop and an add"
            .formatted(table.name, went, came),
        "for a rename, run ALTER TABLE %1$s RENAME COLUMN %2$s TO %3$s; for a drop and an add, run ALTER TABLE %1$s ADD COLUMN %3$s %4$s; then try again"
            .formatted(table.dataSql(), first(went), first(came), type));
  }

  private Stop unclearInOlder(List<String> went, List<String> came) {
    return new Stop(
        Code.AMBIGUOUS_COLUMN_CHANGE,
        "an older record of %s has %s where newer ones have %s, which could be a rename or a drop and an add"
            .formatted(table.name, went, came),
        "for a rename, run COMMENT ON COLUMN %1$s.%2$s IS '%3$s'; for a drop and an add, run ALTER TABLE %1$s ADD COLUMN %4$s text; then restart the task"
            .formatted(
                table.dataSql(),
                first(came),
                FORMER_NAME + went.get(0).replace("'", "''"),
                first(went)));
  }

  private static String first(List<String> fields) {
    return Names.quote(Names.column(fields.get(0)));
  }
}
