package dev.pawl.cli;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.prune.Eraser;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "erase",
    description =
        "Removes every trace of one deleted row: its history, rejected records, parked rows and tombstone. A replay does not bring it back.",
    footer = {
      "  pawl erase --url \"$URL\" --table customers --key 7",
      "  pawl erase --url \"$URL\" --table order_lines --key 1042 3 --dry-run"
    },
    sortOptions = false)
final class EraseCommand implements Runnable {
  @Mixin TargetOptions target = new TargetOptions();
  @Mixin TableOption table = new TableOption();

  @Option(
      names = "--key",
      required = true,
      arity = "1..*",
      paramLabel = "VALUE",
      description =
          "A value for each column of the key, in the source's order. A shard's comes last.")
  List<String> key = new ArrayList<>();

  @Option(names = "--dry-run", description = "Show the counts, and erase nothing.")
  boolean dryRun;

  @Mixin ActorOption actor = new ActorOption();

  @Override
  public void run() {
    try (Db db = target.openInstalled(!dryRun);
        ProgressLine progress = new ProgressLine()) {
      TableRegistry.requireKept(db, table.name());
      db.commit();
      Eraser.Result result =
          new Eraser(db, progress.pace(Duration.ofMinutes(1)), actor.name).erase(table.name(), key);
      if (!dryRun) {
        db.commit();
      }
      progress.println(
          result.isNothing()
              ? "Nothing was erased: " + table.name() + " has no trace of this key."
              : (dryRun ? "Dry run: would erase " : "Erased ") + result.describe() + ".");
      if (result.unreadable() > 0) {
        progress.println(
            result.unreadable()
                + " rejected records have no key that Pawl can read. Look through them in pawl.rejected.");
      }
      progress.println(
          "Kafka has its own copy of the row until retention or compaction removes it, and so have the dead letter queue and your backups.");
    }
  }
}
