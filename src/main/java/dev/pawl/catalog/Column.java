package dev.pawl.catalog;

import dev.pawl.model.ColumnType;

/**
 * A column that some record has named.
 *
 * @param index its place in a row
 * @param alias its name in the view
 */
public record Column(int index, Attribute attribute, String alias, boolean key) {
  public String name() {
    return attribute.name();
  }

  public ColumnType type() {
    return attribute.type();
  }

  public String sql() {
    return Identifiers.quote(name());
  }

  /** Its name in the rows that a statement reads from. */
  public String staged() {
    return "c" + index;
  }
}
