package dev.pawl.cli;

import dev.pawl.core.TableName;
import dev.pawl.postgres.Db;
import dev.pawl.postgres.SourceTable;
import dev.pawl.postgres.Verifier;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "verify",
    description =
        "Checks a table's invariants, and compares it with its source. Exits 0 if all is well, 1 if not, 2 on an error.",
    footer = {
      "  pawl verify --url \"$URL\" --table orders",
      "  pawl verify --url \"$URL\" --table orders --source-url \"$SOURCE_URL\""
    })
final class VerifyCommand implements Callable<Integer> {
  @Mixin Target target = new Target();

  @Option(
      names = "--table",
      required = true,
      paramLabel = "TABLE",
      description = "The table, as name or schema.name.")
  String table = "";

  @Option(
      names = "--source-url",
      paramLabel = "JDBC",
      description =
          "A PostgreSQL source to compare with. Its password comes from PAWL_SOURCE_PASSWORD.")
  @Nullable String sourceUrl;

  @Option(
      names = "--source-table",
      paramLabel = "TABLE",
      description = "The table there. Default: as --table.")
  @Nullable String sourceTable;

  @Option(
      names = "--wait",
      paramLabel = "SECONDS",
      description = "How long a difference may be lag. Default: 10.")
  int waitSeconds = 10;

  @Override
  public Integer call() {
    try (Db db = target.open(sourceUrl == null)) {
      Verifier verifier = new Verifier(db, TableName.parse(table));
      List<String> faults = verifier.faults();
      faults.forEach(System.out::println);
      if (sourceUrl == null || !verifier.isComparable()) {
        System.out.println(table + (faults.isEmpty() ? " is sound" : " is not sound"));
        return faults.isEmpty() ? 0 : 1;
      }
      try (Db sourceDb = Target.source(sourceUrl)) {
        SourceTable source =
            new SourceTable(
                sourceDb,
                TableName.parse(Objects.requireNonNullElse(sourceTable, table)),
                verifier.key());
        List<String> missing = verifier.missingColumns(source);
        missing.forEach(
            column -> System.out.println("column " + column + ": missing in the target"));
        long differing =
            verifier.compare(
                source, Duration.ofSeconds(waitSeconds), line -> System.out.println("key " + line));
        System.out.println(
            table
                + (differing == 0 && missing.isEmpty()
                    ? " is equal to its source"
                    : " differs from its source in "
                        + differing
                        + " keys and "
                        + missing.size()
                        + " columns"));
        return differing == 0 && missing.isEmpty() && faults.isEmpty() ? 0 : 1;
      }
    }
  }
}
