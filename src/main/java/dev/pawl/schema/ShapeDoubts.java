package dev.pawl.schema;

import dev.pawl.model.ColumnType;
import dev.pawl.model.Doubt;
import dev.pawl.model.RowImage;
import dev.pawl.model.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** What a change of a table's shape leaves open about the rows from before it. */
final class ShapeDoubts {
  private ShapeDoubts() {}

  /**
   * For one field of a new shape.
   *
   * @param before what the field was in the last shape, if it was there
   */
  static Optional<Doubt.Evidence> ofNewer(
      String column, @Nullable FieldBinding before, Shape.Field field, NewShape next) {
    if (next.rewritesAll()) {
      return Optional.empty();
    }
    if (before != null) {
      return before.differsInFormOnly(field)
          ? Optional.empty()
          : ofConversion(column, before.type(), Objects.toString(field.type(), null));
    }
    // A row that has NULL there would mostly have had the default, if there were one.
    RowImage after = next.after();
    boolean showsNull =
        after != null && after.values()[after.shape().names().indexOf(field.name())] == null;
    Shape.OldRows oldRows = field.wire().oldRows();
    return oldRows == Shape.OldRows.HIDDEN || (oldRows == Shape.OldRows.UNTOLD && !showsNull)
        ? Optional.of(Doubt.UNFILLED_COLUMN.about(column))
        : Optional.empty();
  }

  /** For the rows of a shape that turns out to precede a known one. */
  static List<Doubt.Evidence> ofOlder(
      TableSchema table, Shape shape, RecordedShape next, Map<String, String> renames) {
    Map<String, Shape.Field> older = new HashMap<>();
    shape
        .fields()
        .forEach(field -> older.put(renames.getOrDefault(field.name(), field.name()), field));
    RenameDetector detector = new RenameDetector(table);
    // A mirror from before a rename has the old name too, which makes that look like a drop.
    boolean mayBeRenamed =
        table.belongsToUser()
            && older.keySet().stream()
                .anyMatch(
                    name -> detector.hasOwnColumn(name, next) && table.columnOf(name) == null);
    List<Doubt.Evidence> doubts = new ArrayList<>();
    for (FieldBinding binding : next.bindings()) {
      Shape.Field field = older.get(binding.field());
      if (field == null
          && (binding.hidesOldRows() || mayBeRenamed)
          && !shape.omitted().contains(binding.field())) {
        doubts.add(Doubt.UNFILLED_COLUMN.about(binding.column()));
      } else if (field != null && !binding.differsInFormOnly(field)) {
        ofConversion(binding.column(), Objects.toString(field.type(), null), binding.type())
            .ifPresent(doubts::add);
      }
    }
    return doubts;
  }

  private static Optional<Doubt.Evidence> ofConversion(
      String column, @Nullable String from, @Nullable String to) {
    return from == null || to == null || ColumnType.of(from).isOfSameFamily(ColumnType.of(to))
        ? Optional.empty()
        : Optional.of(Doubt.CONVERTED_COLUMN.about(column + " changed from " + from + " to " + to));
  }
}
