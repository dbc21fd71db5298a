package dev.pawl.cli;

import dev.pawl.model.TableName;
import picocli.CommandLine.Option;

/** The option that names a table of the target. */
final class TableOption {
  @Option(
      names = "--table",
      required = true,
      paramLabel = "TABLE",
      description = "The table, as name or schema.name.")
  String text = "";

  TableName name() {
    return TableName.parse(text);
  }
}
