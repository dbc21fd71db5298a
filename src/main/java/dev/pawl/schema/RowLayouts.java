package dev.pawl.schema;

import dev.pawl.catalog.Column;
import java.util.List;
import java.util.stream.Stream;

/**
 * The sets of columns that the records of a table without a key have had. A delete matches an
 * insert on the columns that both had.
 *
 * @param all an entry of the table names its own by its place here
 * @param digested the columns and types that the stored digests were made of
 */
public record RowLayouts(List<List<String>> all, String digested) {
  static final RowLayouts NONE = new RowLayouts(List.of(), "");

  /** These layouts, with a sorted list of columns among them. */
  public RowLayouts including(List<String> columns) {
    return all.contains(columns)
        ? this
        : new RowLayouts(Stream.concat(all.stream(), Stream.of(columns)).toList(), digested);
  }

  RowLayouts renaming(String from, String to) {
    return new RowLayouts(
        all.stream()
            .map(
                layout ->
                    layout.stream()
                        .map(column -> column.equals(from) ? to : column)
                        .sorted()
                        .toList())
            .toList(),
        digested);
  }

  public boolean allHave(Column column) {
    return all.stream().allMatch(layout -> layout.contains(column.name()));
  }
}
