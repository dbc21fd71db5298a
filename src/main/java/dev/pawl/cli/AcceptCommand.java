package dev.pawl.cli;

import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.EpochStarter;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.DoubtTable;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "accept",
    description =
        "Lets a connector go on after its feed has changed: a gap in Kafka, a restored source, a new name. Or clears a table's doubts without a comparison.",
    footer = {
      "  pawl accept --url \"$URL\" --connector shop-sink --reason 'failover on 3 May'",
      "  pawl accept --url \"$URL\" --table orders --reason 'the column has no default'"
    })
final class AcceptCommand implements Runnable {
  @Mixin TargetOptions target = new TargetOptions();
  @Mixin ActorOption actor = new ActorOption();

  @Option(
      names = "--connector",
      paramLabel = "NAME",
      description = "The connector that has stopped.")
  @Nullable String connector;

  @Option(
      names = "--table",
      paramLabel = "TABLE",
      description = "A table in doubt, as name or schema.name. It can repeat.")
  List<String> tables = new ArrayList<>();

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
    if (tables.isEmpty() == (connector == null)) {
      throw new InputException(
          "give either --connector, for one that has stopped, or --table, for one in doubt");
    }
    try (Db db = target.openInstalled()) {
      List<String> accepted =
          connector != null
              ? EpochStarter.accept(db, connector, actor.name, reason)
              : tables.stream()
                  .map(TableName::parse)
                  .distinct()
                  .flatMap(table -> DoubtTable.accept(db, table, actor.name, reason).stream())
                  .toList();
      if (!dryRun) {
        db.commit();
      }
      System.out.println(
          (dryRun ? "Would accept" : "Accepted")
              + (connector == null ? ":" : " for connector " + connector + ":"));
      accepted.forEach(line -> System.out.println("  " + line));
      if (connector != null) {
        System.out.println(
            """
            Changes that Kafka no longer holds may be missing, deletes among them, and rows that the source lost stay.
            Restart the connector's tasks. `pawl status` then shows the tables that are in doubt, each with its remedy.""");
      }
    }
  }
}
