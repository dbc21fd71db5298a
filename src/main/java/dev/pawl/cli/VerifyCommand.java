package dev.pawl.cli;

import dev.pawl.compare.SourceDatabase;
import dev.pawl.json.Json;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.ops.Verification;
import dev.pawl.postgres.jdbc.Db;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "verify",
    description =
        "Checks tables' invariants and doubts, and compares them with their source. A table that is equal has its doubts cleared. Exits 0 if all is well, 1 if not, 2 on an error.",
    footer = {
      "  pawl verify --url \"$URL\"",
      "  pawl verify --url \"$URL\" --source-url \"$SOURCE_URL\" --json",
      "  pawl verify --url \"$URL\" --table orders --source-url \"$SOURCE_URL\""
    })
final class VerifyCommand implements Callable<Integer> {
  @Mixin TargetOptions target = new TargetOptions();
  @Mixin TablesOption tables = new TablesOption();
  @Mixin SourceOptions source = new SourceOptions();
  @Mixin ActorOption actor = new ActorOption();

  @Option(
      names = "--wait",
      paramLabel = "SECONDS",
      description = "How long a difference may be lag. Default: 10.")
  int waitSeconds = 10;

  @Option(names = "--json", description = "Print JSON.")
  boolean json;

  @Override
  public Integer call() {
    if (source.table != null && tables.names().size() != 1) {
      throw new InputException("--source-table is for one table. Name that with --table");
    }
    try (Db db = target.connect(true);
        Db sourceDb = source.url == null ? null : source.open();
        ProgressLine progress = new ProgressLine()) {
      Verification verification =
          new Verification(
              db,
              sourceDb == null ? null : new SourceDatabase(sourceDb),
              progress.pace(Duration.ofSeconds(waitSeconds)),
              actor.name);
      Consumer<String> say = json ? line -> {} : progress::println;
      List<TableName> names = tables.isGiven() ? tables.names() : verification.allTables();
      List<Verification.Report> reports = new ArrayList<>();
      for (TableName name : names) {
        progress.at(names.size() == 1 ? "" : reports.size() + 1 + " of " + names.size() + ", ");
        Verification.Report report =
            verification.verify(
                name,
                source.table == null ? null : TableName.parse(source.table),
                tables.isGiven(),
                say);
        reports.add(report);
        if (report.error() != null) {
          progress.complain(tables.asTyped(name) + " was not compared: " + report.error());
        } else {
          say.accept(tables.asTyped(name) + verdict(report));
        }
      }
      List<Verification.Missing> missing =
          verification.missing().stream()
              .filter(table -> !tables.isGiven() || names.contains(TableName.parse(table.table())))
              .toList();
      missing.forEach(table -> say.accept(describe(table)));
      boolean ok =
          reports.stream().allMatch(Verification.Report::ok)
              && missing.stream().noneMatch(Verification.Missing::hasRows);
      if (json) {
        progress.println(Json.write(new Result(ok, reports, missing)));
      }
      return reports.stream().anyMatch(report -> report.error() != null) ? Main.ERROR : ok ? 0 : 1;
    }
  }

  record Result(boolean ok, List<Verification.Report> tables, List<Verification.Missing> missing) {}

  private static String verdict(Verification.Report report) {
    if (report.equal() == null) {
      return report.ok() ? " is sound" : " is not sound";
    }
    return report.equal()
        ? " is equal to its source"
        : " differs from its source in %s keys and %s columns"
            .formatted(report.differing(), report.missingColumns().size());
  }

  private static String describe(Verification.Missing table) {
    return "%s is missing: connector %s has had no record of it, %s"
        .formatted(
            table.sourceTable(),
            table.connector(),
            table.hasRows()
                ? "though the source has rows. Take a snapshot of it, or leave it out of topics.regex"
                : "and it is empty at the source. `pawl repair` makes an empty view");
  }
}
