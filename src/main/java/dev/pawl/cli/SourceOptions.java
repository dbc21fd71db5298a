package dev.pawl.cli;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that name a table of another PostgreSQL database. */
final class SourceOptions {
  @Option(
      names = "--source-url",
      paramLabel = "JDBC",
      description = "A PostgreSQL source. Its password comes from PAWL_SOURCE_PASSWORD.")
  @Nullable String url;

  @Option(
      names = "--source-table",
      paramLabel = "TABLE",
      description = "The table there. Default: as --table.")
  @Nullable String table;

  Db open() {
    return open(requireNonNull(url));
  }

  static Db open(String url) {
    return Db.connect(
        TargetOptions.address(url, null, "PAWL_SOURCE_PASSWORD"), true, Db.SILENCE_SECONDS);
  }

  TableName tableOr(TableOption same) {
    return table == null ? same.name() : TableName.parse(table);
  }
}
