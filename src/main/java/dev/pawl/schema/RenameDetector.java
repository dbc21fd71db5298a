package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Attribute;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.model.OrStop;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Finds the fields that were renamed between two shapes of a table. What the user has done to the
 * table settles what the records leave open.
 */
record RenameDetector(TableSchema table) {
  private static final String FORMER_NAME = "formerly ";

  /** The new name of each field of the table's last shape that has one. */
  OrStop<Map<String, String>> toNewer(
      SourceTable source, NewShape next, Map<String, String> columns) {
    RecordedShape last = requireNonNull(source.newest());
    Map<String, String> managed = source.fieldsByColumn();
    Map<String, String> sameColumn = new HashMap<>();
    List<String> removedByUser = new ArrayList<>();
    List<String> addedByUser = new ArrayList<>();
    List<String> before = new ArrayList<>();
    List<String> after = new ArrayList<>();
    for (FieldBinding binding : last.bindings()) {
      if (!next.shape().omitted().contains(binding.field())) {
        (table.stored().containsKey(binding.column()) ? before : removedByUser)
            .add(binding.field());
      }
    }
    for (String name : without(next.shape().names(), last.omitted())) {
      String column = requireNonNull(columns.get(name));
      FieldBinding holder = last.bindingTo(column);
      if (holder != null && !next.shape().names().contains(holder.field())) {
        // The column has this name already, from another source table or by `name.case`.
        sameColumn.put(holder.field(), name);
        after.add(holder.field());
      } else if (last.binding(name) != null || !table.stored().containsKey(column)) {
        after.add(name);
      } else if (!managed.containsKey(column)) {
        addedByUser.add(name);
      } else if (!next.rewritesAll()) {
        return OrStop.stopped(moved(List.of(name)));
      }
    }
    List<String> vanished =
        without(without(last.omitted(), next.shape().omitted()), next.shape().names());
    List<String> fresh = without(after, last.fields());
    if (!vanished.isEmpty() && !fresh.isEmpty()) {
      return OrStop.stopped(mayBeExcluded(vanished, fresh, next.shape()));
    }
    after.removeAll(removedByUser);
    removedByUser.removeAll(next.shape().names());
    OrStop<Map<String, String>> renames =
        ColumnListDiff.renames(
            before,
            after,
            next.addsLast() && last.isTyped(),
            (went, came) ->
                went.equals(came) ? moved(went) : unclearInNewer(went, came, next.shape()));
    for (int i = 0;
        !renames.isStopped() && i < Math.min(removedByUser.size(), addedByUser.size());
        i++) {
      renames.value().put(removedByUser.get(i), addedByUser.get(i));
    }
    if (!renames.isStopped()) {
      renames.value().putAll(sameColumn);
    }
    return renames;
  }

  /** As {@link #toNewer}, for a shape that turns out to precede a known one. */
  OrStop<Map<String, String>> ofOlder(Shape shape, RecordedShape next, boolean addsLast) {
    Map<String, String> renames = new HashMap<>();
    for (FieldBinding binding : next.bindings()) {
      Attribute attribute = table.stored().get(binding.column());
      String comment = attribute == null ? null : attribute.comment();
      if (comment != null && comment.startsWith(FORMER_NAME)) {
        renames.put(comment.substring(FORMER_NAME.length()), binding.field());
      }
    }
    if (!next.isTyped() || !shape.isTyped()) {
      return OrStop.of(renames);
    }
    List<String> before =
        without(shape.names(), next.omitted()).stream()
            .map(name -> renames.getOrDefault(name, name))
            .toList();
    List<String> after = without(next.fields(), shape.omitted());
    OrStop<Map<String, String>> found =
        ColumnListDiff.renames(before, after, addsLast, this::unclearInOlder);
    if (found.isStopped()) {
      // Where the order of the names leaves it open, one that has a column of its own was dropped.
      List<String> undropped = before.stream().filter(name -> !hasOwnColumn(name, next)).toList();
      found = ColumnListDiff.renames(undropped, after, addsLast, this::unclearInOlder);
    }
    if (found.isStopped()) {
      return found;
    }
    renames.putAll(found.value());
    return OrStop.of(renames);
  }

  /** Whether the table has a column for a name that a later shape lacks. */
  boolean hasOwnColumn(String name, RecordedShape next) {
    return next.binding(name) == null && table.stored().containsKey(Identifiers.column(name));
  }

  private static List<String> without(List<String> names, List<String> others) {
    return names.stream().filter(name -> !others.contains(name)).toList();
  }

  private Stop mayBeExcluded(List<String> went, List<String> came, Shape shape) {
    return new Stop(
        StopCode.EXCLUDED_COLUMN,
        "%s lost %s, which the field lists leave out, and gained %s, which could be the same column under a new name"
            .formatted(table.name(), Identifiers.listed(went), Identifiers.listed(came)),
        "add the new name to field.exclude.list; or, to keep its values, run ALTER TABLE %s ADD COLUMN %s %s and restart the task"
            .formatted(
                table.valuesSql(),
                first(came),
                shape.fields().get(shape.names().indexOf(came.get(0))).type()));
  }

  private Stop moved(List<String> fields) {
    return new Stop(
        StopCode.AMBIGUOUS_COLUMN_CHANGE,
        "columns %s of %s moved or came back, so their stored values may belong to other columns"
            .formatted(Identifiers.listed(fields), table.name()),
        "set aside each column that the source dropped and added again, as in ALTER TABLE %s RENAME COLUMN %s TO %s, then restart the task"
            .formatted(
                table.valuesSql(),
                first(fields),
                Identifiers.quote(Identifiers.fit(fields.get(0), "_old"))));
  }

  private Stop unclearInNewer(List<String> went, List<String> came, Shape shape) {
    ColumnType type = shape.fields().get(shape.names().indexOf(came.get(0))).type();
    return new Stop(
        StopCode.AMBIGUOUS_COLUMN_CHANGE,
        "%s lost %s and gained %s, which could be a rename or a drop and an add"
            .formatted(table.name(), Identifiers.listed(went), Identifiers.listed(came)),
        "for a rename, run ALTER TABLE %1$s RENAME COLUMN %2$s TO %3$s; for a drop and an add, run ALTER TABLE %1$s ADD COLUMN %3$s %4$s; then try again"
            .formatted(table.valuesSql(), first(went), first(came), type));
  }

  private Stop unclearInOlder(List<String> went, List<String> came) {
    return new Stop(
        StopCode.AMBIGUOUS_COLUMN_CHANGE,
        "an older record of %s has %s where newer ones have %s, which could be a rename or a drop and an add"
            .formatted(table.name(), Identifiers.listed(went), Identifiers.listed(came)),
        "for a rename, run COMMENT ON COLUMN %1$s.%2$s IS '%3$s'; for a drop and an add, run ALTER TABLE %1$s ADD COLUMN %4$s text; then restart the task"
            .formatted(
                table.valuesSql(),
                first(came),
                FORMER_NAME + went.get(0).replace("'", "''"),
                first(went)));
  }

  private static String first(List<String> fields) {
    return Identifiers.quote(Identifiers.column(fields.get(0)));
  }
}
