package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.ColumnType;
import dev.pawl.core.Floor;
import dev.pawl.core.Position;
import dev.pawl.core.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What Pawl remembers of a table, stored as JSON in `pawl.tables`. */
final class TableState {
  /**
   * A field of a shape, with the column that holds it today.
   *
   * @param fill what the column holds for records from before it was added
   * @param form with {@code sourceType}, as in {@link Shape.Wire}; null if format 1 wrote it
   */
  record Slot(
      String field,
      @Nullable String type,
      String column,
      @Nullable String fill,
      @Nullable String form,
      @Nullable String sourceType) {

    static Slot of(Shape.Field field, String column, @Nullable String fill) {
      return new Slot(
          field.name(),
          Objects.toString(field.type(), null),
          column,
          fill,
          field.wire().form(),
          field.wire().sourceType());
    }

    Slot in(String other) {
      return new Slot(field, type, other, fill, form, sourceType);
    }

    boolean describes(Shape.Field sent) {
      return field.equals(sent.name())
          && Objects.equals(type, Objects.toString(sent.type(), null))
          && (form == null || form.equals(sent.wire().form()));
    }

    /** Whether the source connector's settings, and not its column, explain how a field differs. */
    boolean differsInFormOnly(Shape.Field sent) {
      ColumnType now = sent.type();
      Shape.Wire wire = sent.wire();
      if (type == null || now == null || describes(sent) || wire.form().equals(form)) {
        return false;
      }
      ColumnType was = ColumnType.of(type);
      if (sourceType != null && wire.sourceType() != null) {
        // Bytes cannot be turned back into the text that another mode spelt them as.
        return sourceType.equals(wire.sourceType()) && !now.base().equals("bytea");
      }
      return was.equals(now)
          || (was.array() == now.array() && wire.otherTypes().contains(was.base()));
    }
  }

  /**
   * A shape, with the position and source time of the record that brought it.
   *
   * @param metAt when that record was sent. A restarted source sends changes up to that time again,
   *     and they now have this shape. It is 0 for a table's first shape.
   * @param newForm whether the source connector's settings changed with it
   */
  record Known(Position since, long time, List<Slot> slots, long metAt, boolean newForm) {
    Known withSince(Position other) {
      return new Known(other, time, slots, metAt, newForm);
    }

    List<String> fields() {
      return slots.stream().map(Slot::field).toList();
    }

    @Nullable Slot slot(String field) {
      return slots.stream().filter(slot -> slot.field().equals(field)).findFirst().orElse(null);
    }

    boolean isTyped() {
      return slots.stream().allMatch(slot -> slot.type() != null);
    }

    boolean describes(Shape shape) {
      return slots.size() == shape.fields().size()
          && IntStream.range(0, slots.size())
              .allMatch(i -> slots.get(i).describes(shape.fields().get(i)));
    }
  }

  /** The key's columns. Empty until the versions table is made. */
  public List<String> key = List.of();

  public boolean mirror;
  public List<String> feed = List.of();
  public int feedEpoch;
  public Floor floor = Floor.NONE;

  /** Whether history has followed every change so far. */
  public boolean history;

  /** Whether history outlived a rebuild, and so has the steps that the rebuild repeats. */
  public boolean historyKept;

  /** Whether the only shape is the key of a delete, which says nothing of the other columns. */
  public boolean keyOnly;

  /** Whether the table was rebuilt from topics that had lost records. */
  public boolean rebuiltFromPart;

  /** Oldest first. */
  public List<Known> shapes = new ArrayList<>();

  /** Whether history should show a change. */
  boolean logs(Arrival arrival) {
    return history && !(historyKept && arrival.standing() == Arrival.Standing.REBUILD);
  }

  @Nullable Known newest() {
    return shapes.isEmpty() ? null : shapes.get(shapes.size() - 1);
  }

  /** The field that each column last held. */
  Map<String, String> fieldsByColumn() {
    Map<String, String> fields = new HashMap<>();
    shapes.forEach(shape -> shape.slots().forEach(slot -> fields.put(slot.column(), slot.field())));
    return fields;
  }

  /** The column that last held a field. */
  String columnOf(String field) {
    for (int i = shapes.size() - 1; i >= 0; i--) {
      Slot slot = shapes.get(i).slot(field);
      if (slot != null) {
        return slot.column();
      }
    }
    return Names.column(field);
  }

  /** What a column holds in rows from before it was added. */
  @Nullable String fillOf(String column) {
    return requireNonNull(newest()).slots().stream()
        .filter(slot -> slot.column().equals(column))
        .findFirst()
        .map(Slot::fill)
        .orElse(null);
  }

  void renameColumn(String from, String to) {
    UnaryOperator<String> rename = column -> column.equals(from) ? to : column;
    key = key.stream().map(rename).toList();
    shapes.replaceAll(
        shape ->
            new Known(
                shape.since(),
                shape.time(),
                shape.slots().stream().map(slot -> slot.in(rename.apply(slot.column()))).toList(),
                shape.metAt(),
                shape.newForm()));
  }
}
