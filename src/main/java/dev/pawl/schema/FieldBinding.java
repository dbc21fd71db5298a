package dev.pawl.schema;

import dev.pawl.model.ColumnType;
import dev.pawl.model.Shape;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A field of a recorded shape, with the column that holds it today.
 *
 * @param fill what the column holds for records from before it was added
 * @param form with {@code sourceType}, as in {@link Shape.Wire}; null if format 1 wrote it
 * @param alias the column's name for readers, if that is not the field's
 * @param hidesOldRows whether records from before the column was added may lack a value that the
 *     source has
 */
public record FieldBinding(
    String field,
    @Nullable String type,
    String column,
    @Nullable String fill,
    @Nullable String form,
    @Nullable String sourceType,
    @Nullable String alias,
    boolean hidesOldRows) {
  static FieldBinding of(Shape.Field field, String column, String shownAs, @Nullable String fill) {
    return new FieldBinding(
        field.name(),
        Objects.toString(field.type(), null),
        column,
        fill,
        field.wire().form(),
        field.wire().sourceType(),
        shownAs.equals(field.name()) ? null : shownAs,
        field.wire().oldRows() != Shape.OldRows.SHOWN);
  }

  /** Whether Debezium masks or truncates the field. */
  public boolean wasMasked() {
    return form != null && form.endsWith(Shape.Wire.MASKED);
  }

  /** A record without a schema shows no mask, and format 1 did not note one. */
  public boolean showsMasks() {
    return type != null && form != null;
  }

  public String shownAs() {
    return alias == null ? field : alias;
  }

  FieldBinding renaming(String from, String to) {
    return column.equals(from)
        ? new FieldBinding(field, type, to, fill, form, sourceType, alias, hidesOldRows)
        : this;
  }

  boolean describes(Shape.Field sent) {
    return field.equals(sent.name())
        && Objects.equals(type, Objects.toString(sent.type(), null))
        && (form == null
            ? !sent.wire().form().endsWith(Shape.Wire.MASKED)
            : form.equals(sent.wire().form()));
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
