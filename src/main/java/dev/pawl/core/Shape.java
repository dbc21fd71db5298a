package dev.pawl.core;

import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The columns of a record. Records with one schema share one instance, so it compares by identity.
 */
public final class Shape {
  /** Rewrites a field's text for a column that has another type than the field. */
  public interface Adapter {
    UnaryOperator<String> into(ColumnType column);
  }

  /**
   * One column of a record.
   *
   * @param type the natural type, or null for a record without a schema
   * @param fill the constant default, which older rows take when the column is added
   * @param hidesToast whether an unchanged TOAST value of this type arrives as plain null
   */
  public record Field(
      String name,
      @Nullable ColumnType type,
      @Nullable String fill,
      boolean hidesToast,
      Adapter adapter) {}

  private final List<Field> fields;
  private final boolean hidesToast;

  public Shape(List<Field> fields) {
    this.fields = List.copyOf(fields);
    hidesToast = fields.stream().anyMatch(Field::hidesToast);
  }

  public List<Field> fields() {
    return fields;
  }

  public List<String> names() {
    return fields.stream().map(Field::name).toList();
  }

  /** Whether the record had a schema. */
  public boolean isTyped() {
    return fields.stream().allMatch(field -> field.type() != null);
  }

  public boolean hidesToast() {
    return hidesToast;
  }
}
