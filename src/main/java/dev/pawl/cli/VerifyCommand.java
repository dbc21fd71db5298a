package dev.pawl.cli;

import dev.pawl.ops.SourceComparison;
import dev.pawl.ops.Verifier;
import dev.pawl.postgres.jdbc.Db;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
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
  @Mixin TargetOptions target = new TargetOptions();

  @Mixin TableOption table = new TableOption();

  @Mixin SourceOptions source = new SourceOptions();

  @Option(
      names = "--wait",
      paramLabel = "SECONDS",
      description = "How long a difference may be lag. Default: 10.")
  int waitSeconds = 10;

  @Override
  public Integer call() {
    try (Db db = target.open(source.url == null);
        Db sourceDb = source.url == null ? null : source.open()) {
      Verifier verifier = new Verifier(db, table.name());
      List<String> faults = verifier.faults();
      faults.forEach(System.out::println);
      Optional<SourceComparison> comparison =
          Optional.ofNullable(sourceDb)
              .flatMap(from -> verifier.against(from, source.tableOr(table)));
      if (comparison.isEmpty()) {
        System.out.println(table.text + (faults.isEmpty() ? " is sound" : " is not sound"));
      }
      return comparison.map(this::isEqual).orElse(true) && faults.isEmpty() ? 0 : 1;
    }
  }

  private boolean isEqual(SourceComparison comparison) {
    List<String> missing = comparison.missingColumns();
    missing.forEach(column -> System.out.println("column " + column + ": missing in the target"));
    long keys = comparison.run(Duration.ofSeconds(waitSeconds), System.out::println);
    boolean equal = keys == 0 && missing.isEmpty();
    System.out.println(
        equal
            ? table.text + " is equal to its source"
            : "%s differs from its source in %s keys and %s columns"
                .formatted(table.text, keys, missing.size()));
    return equal;
  }
}
