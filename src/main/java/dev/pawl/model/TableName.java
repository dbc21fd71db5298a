package dev.pawl.model;

import java.util.Locale;

/** A table of the target, unquoted. */
public record TableName(String schema, String table) {
  /** Reads `table` or `schema.table` as a person types it. Case is kept. */
  public static TableName parse(String text) {
    int dot = text.indexOf('.');
    return new TableName(dot < 0 ? "public" : text.substring(0, dot), text.substring(dot + 1));
  }

  public TableName inLowerCase() {
    return new TableName(schema.toLowerCase(Locale.ROOT), table.toLowerCase(Locale.ROOT));
  }

  @Override
  public String toString() {
    return schema + "." + table;
  }
}
