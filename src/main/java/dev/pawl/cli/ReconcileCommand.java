package dev.pawl.cli;

import dev.pawl.model.InputException;
import dev.pawl.postgres.PostgresSnapshotStore;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "reconcile",
    description =
        "Deletes the keys that a table's last complete snapshot lacks. That snapshot must be unfiltered.",
    footer = "  pawl reconcile --url \"$URL\" --table orders --dry-run")
final class ReconcileCommand implements Callable<Integer> {
  /** A task takes up to half a minute to be sure that a snapshot's last reads are in. */
  private static final int TRIES = 160;

  @Mixin TargetOptions target = new TargetOptions();
  @Mixin ActorOption actor = new ActorOption();

  @Mixin TableOption table = new TableOption();

  @Option(names = "--dry-run", description = "Show the count, and write nothing.")
  boolean dryRun;

  @Override
  public Integer call() throws InterruptedException {
    try (Db db = target.openInstalled()) {
      for (int tries = 0; tries < TRIES; tries++) {
        Optional<HistoryCounts> counts =
            PostgresSnapshotStore.reconcile(db, table.name(), actor.name);
        if (counts.isPresent()) {
          if (!dryRun) {
            db.commit();
          }
          System.out.println(
              counts.get().deactivated()
                  + " deactivated"
                  + (dryRun ? "\nDry run: nothing was written." : ""));
          return 0;
        }
        Thread.sleep(250);
      }
    }
    throw new InputException(
        "rows of the last snapshot of "
            + table.text
            + " may still be on their way. Let the connector catch up and try again, or take a new snapshot if that one has failed");
  }
}
