package dev.pawl.schema;

import dev.pawl.model.ColumnType;
import dev.pawl.model.Doubt;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One step in changing a table's columns. */
public sealed interface SchemaChange {
  /** Makes the versions with these columns, each with its type and collation. */
  record CreateVersions(Map<String, String> columns, List<String> key) implements SchemaChange {}

  /** Adds a column, in which the old rows take {@code fill}. */
  record AddColumn(String name, ColumnType type, @Nullable String fill) implements SchemaChange {}

  /** Gives one shard's old rows the default of a column that it has gained. */
  record FillColumn(String name, String fill, int source) implements SchemaChange {}

  record RenameColumn(String from, String to) implements SchemaChange {}

  record WidenColumn(String name, ColumnType type) implements SchemaChange {}

  /** Notes that the rows from before a change may no longer be what the source has. */
  record RaiseDoubt(Doubt.Evidence evidence) implements SchemaChange {}

  /**
   * Notes that the rows so far lack the values of a column that the field lists used to leave out.
   */
  record IncludeColumn(String name) implements SchemaChange {}

  /** A change of type that only the user can make, since the source sent no converted values. */
  record AskToConvert(String name, ColumnType from, ColumnType to) implements SchemaChange {}
}
