package dev.pawl.schema;

import dev.pawl.model.FieldLists;
import dev.pawl.model.Shape;
import dev.pawl.source.AvroNames;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * Which columns a connector's tables get, and under what names.
 *
 * @param shardColumn the one that every table gains as part of its key, if any
 * @param altersMirrors false with `schema.evolution=none`
 */
public record ColumnPolicy(
    boolean lowerCase, @Nullable String shardColumn, FieldLists lists, boolean altersMirrors) {
  public static final ColumnPolicy AS_SENT = new ColumnPolicy(false, null, FieldLists.NONE, true);

  /** A field that a transform has renamed still carries its column's name, which must not win. */
  String nameOf(Shape.Field field) {
    String original = field.wire().sourceName();
    String name =
        original != null && AvroNames.of(original).contains(field.name()) ? original : field.name();
    return lowerCase ? name.toLowerCase(Locale.ROOT) : name;
  }
}
