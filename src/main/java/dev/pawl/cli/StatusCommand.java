package dev.pawl.cli;

import dev.pawl.json.Json;
import dev.pawl.kafka.AdminKafkaMetadata;
import dev.pawl.ops.StatusReport;
import dev.pawl.postgres.jdbc.Db;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "status",
    description =
        "Shows each connector's tables, checkpoints, rejected records, stops, pauses, doubts and waits. With the brokers it shows lag too.",
    footer = {
      "  pawl status --url \"$URL\"",
      "  pawl status --url \"$URL\" --bootstrap-servers kafka:9092 --json"
    })
final class StatusCommand implements Callable<Integer> {
  @Mixin TargetOptions target = new TargetOptions();

  @Mixin KafkaOptions kafka = new KafkaOptions();

  @Option(names = "--json", description = "Print JSON.")
  boolean json;

  @Override
  public Integer call() throws IOException {
    try (Db db = target.open(true);
        AdminKafkaMetadata log = kafka.isGiven() ? kafka.open() : null) {
      List<StatusReport.Connector> connectors =
          StatusReport.read(db, topics -> log == null ? Map.of() : log.extentsOf(topics));
      if (json) {
        System.out.println(Json.write(Map.of("connectors", connectors)));
      } else if (connectors.isEmpty()) {
        System.out.println("Pawl keeps nothing in this database.");
      } else {
        connectors.forEach(StatusCommand::print);
      }
    }
    return 0;
  }

  private static void print(StatusReport.Connector connector) {
    System.out.println(connector.name() == null ? "pawl sync" : "connector " + connector.name());
    connector.stops().forEach(stop -> System.out.println("  STOPPED " + stop));
    connector.pauses().forEach(pause -> System.out.println("  PAUSED " + pause));
    connector
        .tables()
        .forEach(
            table ->
                table
                    .doubts()
                    .forEach(
                        doubt -> System.out.println("  IN DOUBT " + table.table() + ": " + doubt)));
    connector
        .waits()
        .forEach(
            wait -> System.out.println("  WAITING since " + wait.since() + " for " + wait.cause()));
    print(
        List.of("TABLE", "KIND", "HISTORY", "REJECTED", "SWEEP", "PAUSED", "TOPICS"),
        connector.tables().stream()
            .map(
                table ->
                    Arrays.<@Nullable Object>asList(
                        table.table(),
                        table.mirror() ? "mirror" : "view",
                        table.history() ? "on" : "off",
                        table.rejected(),
                        table.sweepWaiting() ? "waiting" : null,
                        table.paused(),
                        String.join(",", table.topics())))
            .toList());
    print(
        List.of(
            "TOPIC",
            "PARTITION",
            "CHECKPOINT",
            "LAG",
            "LOG START",
            "LAST COMMIT",
            "SOURCE TIME",
            "REJECTED",
            "STATE"),
        connector.partitions().stream()
            .map(
                at ->
                    Arrays.<@Nullable Object>asList(
                        at.topic(),
                        at.partition(),
                        at.checkpoint(),
                        at.lag(),
                        at.logStart(),
                        at.lastCommit(),
                        at.sourceTime(),
                        at.rejected(),
                        at.held() ? "held" : at.rebuilding() ? "rebuilding" : null))
            .toList());
  }

  private static void print(List<String> header, List<List<@Nullable Object>> rows) {
    if (rows.isEmpty()) {
      return;
    }
    List<List<String>> lines =
        Stream.concat(
                Stream.of(header),
                rows.stream()
                    .map(row -> row.stream().map(cell -> Objects.toString(cell, "-")).toList()))
            .toList();
    String format =
        IntStream.range(0, header.size())
            .mapToObj(
                column ->
                    "  %-"
                        + lines.stream()
                            .mapToInt(line -> line.get(column).length())
                            .max()
                            .orElseThrow()
                        + "s")
            .collect(Collectors.joining());
    lines.forEach(line -> System.out.println(format.formatted(line.toArray()).stripTrailing()));
    System.out.println();
  }
}
