package dev.pawl.model;

import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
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
   * @param hiddenToast null if an unchanged large value of this field always shows as one
   */
  public record Field(
      String name,
      @Nullable ColumnType type,
      @Nullable String fill,
      Wire wire,
      @Nullable HiddenToast hiddenToast,
      Adapter adapter) {}

  /**
   * How a field travels, which the source connector's settings decide as much as its column does.
   *
   * @param form names the field's schema, so that it differs when those settings do
   * @param sourceName the column's name at the source, if the record tells it
   * @param sourceType the column's type at the source, if the record tells it
   * @param otherTypes the natural types that the same column has under other settings
   * @param ownType the type that a new column gets in place of the natural one, if the target has
   *     it
   */
  public record Wire(
      String form,
      @Nullable String sourceName,
      @Nullable String sourceType,
      Set<String> otherTypes,
      @Nullable String ownType,
      OldRows oldRows) {
    /** Ends the form of a field that Debezium masks or truncates. */
    public static final String MASKED = " masked";

    public static final Wire UNKNOWN = new Wire("", null, null, Set.of(), null, OldRows.SHOWN);
  }

  /** What a field's schema tells of the value that the rows got when its column was added. */
  public enum OldRows {
    /** They have its constant default, or NULL. */
    SHOWN,
    /** They have some value, and it is not on the wire. */
    HIDDEN,
    /** Debezium shows no default of this type, so they may have one. */
    UNTOLD
  }

  /**
   * An unchanged large value that arrives as null, or as something that a real value can equal.
   *
   * @param inColumn tells the types of column for which it does
   * @param lookalike the value that can stand for it besides null
   */
  public record HiddenToast(Predicate<ColumnType> inColumn, @Nullable String lookalike) {}

  private final List<Field> fields;
  private final boolean hidesToast;

  private final List<String> omitted;

  public Shape(List<Field> fields) {
    this(fields, List.of());
  }

  public Shape(List<Field> fields, List<String> omitted) {
    this.omitted = omitted;
    this.fields = List.copyOf(fields);
    hidesToast = fields.stream().anyMatch(field -> field.hiddenToast() != null);
  }

  public List<Field> fields() {
    return fields;
  }

  /** The names of the record's other columns, which the field lists leave out. */
  public List<String> omitted() {
    return omitted;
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
