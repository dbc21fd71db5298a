package dev.pawl.cli;

import dev.pawl.compare.SourceDatabase;
import dev.pawl.compare.UnfedTables;
import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.repair.Repairer;
import dev.pawl.repair.TableRepair;
import dev.pawl.schema.SourceTable;
import dev.pawl.source.Feed;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "repair",
    description =
        "Adds, changes and removes rows until tables equal their PostgreSQL source, while the connector runs. It can be killed and run again. Exits 0 if all are equal, 1 if some still differ, 2 if it refuses one.",
    footer = {
      "  pawl repair --url \"$URL\" --source-url \"$SOURCE_URL\" --dry-run",
      "  pawl repair --url \"$URL\" --source-url \"$SOURCE_URL\" --table orders"
    },
    sortOptions = false)
final class RepairCommand implements Callable<Integer> {
  @Mixin TargetOptions target = new TargetOptions();

  @Option(
      names = "--source-url",
      required = true,
      paramLabel = "JDBC",
      description =
          "The source that the records come from. Its password comes from PAWL_SOURCE_PASSWORD.")
  String sourceUrl = "";

  @Mixin TablesOption tables = new TablesOption();

  @Option(
      names = "--allow-mass-delete",
      description = "Repair a table even if over half of its rows must go.")
  boolean allowMassDelete;

  @Option(
      names = "--wait",
      paramLabel = "SECONDS",
      description = "How long Debezium may take to publish a change. Default: 10.")
  int waitSeconds = 10;

  @Option(
      names = "--no-wait",
      description = "Go ahead beside a connector that is stopped or behind.")
  boolean noWait;

  @Option(names = "--dry-run", description = "Show the counts, and write nothing.")
  boolean dryRun;

  @Mixin ActorOption actor = new ActorOption();

  private int exit;

  @Override
  public Integer call() {
    try (Db db = target.openInstalled(!dryRun);
        Db sourceDb = SourceOptions.open(sourceUrl);
        ProgressLine progress = new ProgressLine()) {
      SourceDatabase source = new SourceDatabase(sourceDb);
      List<String> connectors = TableRegistry.connectors(db);
      List<TableName> names =
          tables.isGiven() ? tables.keptIn(db) : fedBy(db, connectors, source.name());
      db.commit();
      Set<String> said = new HashSet<>();
      Repairer repairer =
          new Repairer(
              db,
              source,
              new Repairer.Options(actor.name, allowMassDelete, dryRun, !noWait, false),
              progress.pace(Duration.ofSeconds(noWait ? 0 : waitSeconds)),
              what ->
                  Optional.of(what)
                      .filter(said::add)
                      .ifPresent(
                          news ->
                              progress.println(
                                  "Waiting for " + news + ". --no-wait goes ahead without.")));
      repairer.repair(names, table -> report(table, progress));
      for (String connector : tables.isGiven() ? List.<String>of() : connectors) {
        for (UnfedTables.Unfed unfed :
            repairer
                .emptyViews()
                .create(
                    connector,
                    name ->
                        progress.println(
                            name + ": an empty view, since it has no rows at the source"))) {
          progress.println(
              unfed.name()
                  + " was not copied: no record of it has come, which would show the columns that may be read. Change one of its rows at the source, or take a snapshot of it");
          exit = Math.max(exit, 1);
        }
      }
      if (dryRun) {
        progress.println("Dry run: nothing was written.");
      }
      return exit;
    }
  }

  private static List<TableName> fedBy(Db db, List<String> connectors, String database) {
    List<TableName> names = new ArrayList<>();
    Set<String> databases = new TreeSet<>();
    for (String connector : connectors) {
      TableRegistry.states(db, connector)
          .forEach(
              (name, state) -> {
                List<String> own =
                    state.sources().stream()
                        .map(SourceTable::feed)
                        .filter(Objects::nonNull)
                        .map(Feed::database)
                        .toList();
                databases.addAll(own);
                if (own.contains(database) && !state.key().isEmpty() && !state.handedOver()) {
                  names.add(name);
                }
              });
    }
    if (names.isEmpty()) {
      throw new InputException(
          "no connector feeds a table here from database %s%s. Check --source-url"
              .formatted(
                  database,
                  databases.isEmpty()
                      ? ""
                      : "; the records come from " + String.join(", ", databases)));
    }
    return names;
  }

  private void report(TableRepair table, ProgressLine progress) {
    String name = tables.asTyped(table.name());
    table.notes().forEach(note -> progress.println(name + ": " + note));
    if (!table.repaired().isNothing()) {
      progress.println(name + ": " + Repairer.describe(table.repaired()));
    }
    if (table.state() == TableRepair.State.REFUSED) {
      progress.complain(name + " was not repaired: " + table.problem());
      exit = Main.ERROR;
    } else if (table.state() == TableRepair.State.EQUAL) {
      progress.println(name + " is equal to its source");
    } else if (!dryRun) {
      progress.println(name + " differs from its source: " + table.problem());
      exit = Math.max(exit, 1);
    }
  }
}
