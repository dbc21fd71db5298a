package dev.pawl.catalog;

import dev.pawl.model.ColumnType;
import org.jspecify.annotations.Nullable;

/**
 * A column as PostgreSQL's catalog shows it.
 *
 * @param type what lies beneath all domains, those of an array's elements included
 * @param identity whether it is GENERATED ALWAYS AS IDENTITY
 * @param collation its name, only if it takes different spellings for equal
 * @param roundsFields whether it is a composite type with a field that can round a value
 */
public record Attribute(
    String name,
    ColumnType type,
    boolean generated,
    boolean identity,
    @Nullable String collation,
    boolean roundsFields,
    @Nullable String comment) {

  /** The type and collation, for a column that is to compare as this one does. */
  public String definition() {
    return type + (collation == null ? "" : " COLLATE " + collation);
  }

  /** Whether two spellings, such as a and A, can be one value. */
  public boolean hasSpellings() {
    return collation != null || type.isExtension("citext");
  }
}
