package dev.pawl.cli;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** The option that names some tables of the target, or for none all of them. */
final class TablesOption {
  @Option(
      names = "--table",
      paramLabel = "TABLE",
      description = "A table, as name or schema.name. It can repeat. Default: all.")
  List<String> texts = new ArrayList<>();

  boolean isGiven() {
    return !texts.isEmpty();
  }

  List<TableName> names() {
    return texts.stream().map(TableName::parse).distinct().toList();
  }

  /** As {@link #names}, once each is known to be Pawl's. */
  List<TableName> keptIn(Db db) {
    names().forEach(name -> TableRegistry.requireKept(db, name));
    return names();
  }

  /** A table's name as the user typed it. */
  String asTyped(TableName name) {
    return texts.stream()
        .filter(text -> TableName.parse(text).equals(name))
        .findFirst()
        .orElse(name.toString());
  }
}
