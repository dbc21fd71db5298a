package dev.pawl.cli;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.LogRange;
import dev.pawl.kafka.AdminKafkaMetadata;
import dev.pawl.model.InputException;
import dev.pawl.model.Partition;
import dev.pawl.ops.Cutover;
import dev.pawl.ops.SequenceMove;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.Subscription;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "cutover",
    description =
        "Hands the mirrors of a stopped connector over to the application. It checks every foreign key, and moves each sequence past its column. Exits 1 if it refuses.",
    footer = {
      "  pawl cutover --url \"$URL\" --connector shop-sink \\",
      "    --bootstrap-servers kafka:9092 --source-url \"$SOURCE_URL\" --dry-run"
    },
    sortOptions = false)
final class CutoverCommand implements Callable<Integer> {
  @Mixin TargetOptions target = new TargetOptions();

  @Option(
      names = "--connector",
      required = true,
      paramLabel = "NAME",
      description = "The connector, which must be stopped and caught up.")
  String connector = "";

  @Mixin KafkaOptions kafka = new KafkaOptions();

  @Option(
      names = "--source-url",
      paramLabel = "JDBC",
      description =
          "The source, whose sequences may be ahead of its rows. Its password comes from PAWL_SOURCE_PASSWORD.")
  @Nullable String sourceUrl;

  @Mixin TablesOption tables = new TablesOption();

  @Option(
      names = "--remove",
      description =
          "Also remove Pawl's own relations: the mirrors' versions and history, and schema pawl if nothing else needs it.")
  boolean remove;

  @Option(names = "--dry-run", description = "Check and show everything, and write nothing.")
  boolean dryRun;

  @Mixin ActorOption actor = new ActorOption();

  @Override
  public Integer call() throws IOException {
    if (!kafka.isGiven()) {
      throw new InputException(
          "name the brokers with --bootstrap-servers, which show whether the connector has stopped and caught up");
    }
    try (Db db = target.openInstalled();
        AdminKafkaMetadata log = kafka.open();
        Db source = sourceUrl == null ? null : SourceOptions.open(sourceUrl)) {
      Cutover cutover = new Cutover(db, connector, tables.names());
      List<String> obstacles = inKafka(log, cutover);
      obstacles = obstacles.isEmpty() ? cutover.obstacles() : obstacles;
      if (!obstacles.isEmpty()) {
        System.err.println(
            "pawl: cannot cut over, and nothing was changed: "
                + String.join(".\n  And ", obstacles)
                + ".");
        return 1;
      }
      List<SequenceMove> moves = cutover.sequenceMoves(source);
      List<String> leftToDo = cutover.leftToDo();
      cutover.handOver(actor.name);
      List<String> removed = remove ? cutover.removePawl() : List.of();
      if (!dryRun) {
        moves.forEach(move -> move.apply(db));
        db.commit();
      }
      System.out.println("The connector is stopped and caught up, and every foreign key holds.\n");
      Sections.print("Sequences", moves.stream().map(SequenceMove::toString).toList());
      Sections.print("Removed", removed);
      Sections.print("Left to do", leftToDo);
      System.out.println(
          dryRun ? "Dry run: nothing was written." : "The mirrors are the application's now.");
      return 0;
    }
  }

  private List<String> inKafka(AdminKafkaMetadata log, Cutover cutover) {
    Subscription subscription = cutover.subscription();
    List<String> obstacles = new ArrayList<>();
    if (log.hasMembers(subscription.group())) {
      obstacles.add(
          "connector "
              + connector
              + " is not stopped. Stop the source's writes, let it catch up, and PUT /connectors/"
              + connector
              + "/stop");
    }
    if (cutover.wasDone()) {
      return obstacles;
    }
    Map<Partition, LogRange> ranges =
        log.extents(log.partitions(Pattern.compile(subscription.topicsRegex()).asMatchPredicate()));
    Map<Partition, Long> next = new TreeMap<>();
    ranges.forEach((partition, range) -> next.put(partition, cutover.resumeOf(partition, range)));
    Predicate<Map.Entry<Partition, Long>> isAtEnd =
        at -> at.getValue() >= requireNonNull(ranges.get(at.getKey())).end();
    next.entrySet().removeIf(isAtEnd);
    next.putAll(log.nextCommitted(next, ranges));
    next.entrySet().removeIf(isAtEnd);
    next.forEach(
        (partition, offset) ->
            obstacles.add(
                "it has not caught up: %s is %s offsets behind. Resume it, and stop it again once `pawl status` shows no lag"
                    .formatted(partition, requireNonNull(ranges.get(partition)).end() - offset)));
    return obstacles;
  }
}
