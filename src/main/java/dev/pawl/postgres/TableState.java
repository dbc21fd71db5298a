package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Floor;
import dev.pawl.core.Position;
import dev.pawl.core.Shape;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** What Pawl remembers of a table, stored as JSON in `pawl.tables`. */
final class TableState {
  /**
   * A field of a shape, with the column that holds it today.
   *
   * @param fill what the column holds for records from before it was added
   */
  record Slot(String field, @Nullable String type, String column, @Nullable String fill) {}

  /** A shape, with the position and source time of the record that brought it. */
  record Known(Position since, long time, List<Slot> slots) {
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
      return fields().equals(shape.names())
          && slots.stream()
              .map(Slot::type)
              .toList()
              .equals(
                  shape.fields().stream()
                      .map(field -> Objects.toString(field.type(), null))
                      .toList());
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

  void renameColumn(String from, String to) {
    UnaryOperator<String> rename = column -> column.equals(from) ? to : column;
    key = key.stream().map(rename).toList();
    shapes.replaceAll(
        shape ->
            new Known(
                shape.since(),
                shape.time(),
                shape.slots().stream()
                    .map(
                        slot ->
                            new Slot(
                                slot.field(),
                                slot.type(),
                                rename.apply(slot.column()),
                                slot.fill()))
                    .toList()));
  }
}
