package dev.pawl.cli;

import dev.pawl.postgres.EpochStarter;
import dev.pawl.postgres.jdbc.Db;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "accept",
    description =
        "Lets a connector go on after its feed has changed: a gap in Kafka, a restored source, a new name.",
    footer = "  pawl accept --url \"$URL\" --connector shop-sink --reason 'failover on 3 May'")
final class AcceptCommand implements Runnable {
  @Mixin TargetOptions target = new TargetOptions();
  @Mixin ActorOption actor = new ActorOption();

  @Option(
      names = "--connector",
      required = true,
      paramLabel = "NAME",
      description = "The connector that has stopped.")
  String connector = "";

  @Option(
      names = "--reason",
      required = true,
      paramLabel = "TEXT",
      description = "Why, for pawl.batches.")
  String reason = "";

  @Option(names = "--dry-run", description = "Show what would be accepted, and write nothing.")
  boolean dryRun;

  @Override
  public void run() {
    try (Db db = target.openInstalled()) {
      List<String> accepted = EpochStarter.accept(db, connector, actor.name, reason);
      if (!dryRun) {
        db.commit();
      }
      System.out.println(
          (dryRun ? "Would accept" : "Accepted") + " for connector " + connector + ":");
      accepted.forEach(line -> System.out.println("  " + line));
      System.out.println(
          """
          Changes that Kafka no longer holds may be missing, deletes among them, and rows that the source lost stay.
          Restart the connector's tasks. If that is so, take a new snapshot, and run `pawl reconcile` on each table.""");
    }
  }
}
