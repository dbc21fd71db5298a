package dev.pawl.core;

/** A table of the target, unquoted. */
public record TableName(String schema, String table) {
  @Override
  public String toString() {
    return schema + "." + table;
  }
}
