package dev.pawl.cli;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.prune.Pruner;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "prune",
    description =
        "Frees the space that is proven to be unneeded, while the connector runs. Without options it drops only notes that nothing refers to. It can be killed and run again.",
    footer = {
      "  pawl prune --url \"$URL\" --tombstones --history-before '90 days'",
      "  pawl prune --url \"$URL\" --table orders --history-before 2026-01-01 --dry-run"
    },
    sortOptions = false)
final class PruneCommand implements Runnable {
  @Mixin TargetOptions target = new TargetOptions();
  @Mixin TablesOption tables = new TablesOption();

  @Option(
      names = "--history-before",
      paramLabel = "TIME",
      description =
          "Drop the history that no time from this one on can show. It is a time, in UTC unless it has a zone, or an age.")
  @Nullable String historyBefore;

  @Option(names = "--tombstones", description = "Drop the tombstones that no late change can need.")
  boolean tombstones;

  @Option(
      names = "--synced-before",
      paramLabel = "TIME",
      description =
          "Keep the tombstones that were written since this time, for incremental readers.")
  @Nullable String syncedBefore;

  @Option(names = "--dry-run", description = "Show the counts, and drop nothing.")
  boolean dryRun;

  @Mixin ActorOption actor = new ActorOption();

  @Override
  public void run() {
    try (Db db = target.openInstalled(!dryRun);
        ProgressLine progress = new ProgressLine()) {
      List<TableName> names = tables.isGiven() ? tables.keptIn(db) : TableRegistry.all(db);
      Pruner.Options options =
          new Pruner.Options(
              actor.name,
              historyBefore == null ? null : Pruner.time(db, "--history-before", historyBefore),
              tombstones,
              syncedBefore == null ? null : Pruner.time(db, "--synced-before", syncedBefore),
              dryRun);
      db.commit();
      new Pruner(db, options, progress.pace(Duration.ofMinutes(1))).prune(names, progress::println);
      if (dryRun) {
        progress.println("Dry run: nothing was dropped.");
      }
    }
  }
}
