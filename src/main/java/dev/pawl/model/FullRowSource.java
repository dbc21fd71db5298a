package dev.pawl.model;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The complete list of a table's live rows, from a file or another table. */
public interface FullRowSource {
  /** Takes one row, in PostgreSQL's text forms. */
  interface Sink {
    void accept(long line, @Nullable String[] values);
  }

  /** Where the rows came from. Only a file has a size and a digest. */
  record Origin(String name, @Nullable Long size, @Nullable String sha256) {}

  /** The columns, each with the type that a new table would give it. */
  Map<String, ColumnType> columns();

  List<String> key();

  /** Whether the columns are those of a PostgreSQL table, in its order. */
  boolean isTable();

  void read(Sink sink);

  Origin origin();
}
