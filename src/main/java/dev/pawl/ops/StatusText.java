package dev.pawl.ops;

import dev.pawl.catalog.Identifiers;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A {@link StatusReport} for a person: the verdict, what needs attention, and then the details. */
public final class StatusText {
  private StatusText() {}

  /** The first line says it all if nothing needs attention. */
  public static List<String> verdict(List<StatusReport.Connector> connectors) {
    Map<String, Long> counts =
        connectors.stream()
            .flatMap(connector -> connector.concerns().stream())
            .collect(
                Collectors.groupingBy(
                    StatusReport.Concern::kind, LinkedHashMap::new, Collectors.counting()));
    if (counts.isEmpty()) {
      return List.of("OK: nothing is stopped, paused, waiting or in doubt.");
    }
    List<String> lines =
        new ArrayList<>(
            List.of(
                "NEEDS ATTENTION: "
                    + Identifiers.join(
                        counts.entrySet(), count -> count.getValue() + " " + count.getKey())));
    for (StatusReport.Connector connector : connectors) {
      List<StatusReport.Concern> concerns = connector.concerns();
      if (!concerns.isEmpty()) {
        lines.add(title(connector));
        concerns.forEach(concern -> lines.add("  " + concern.line()));
      }
    }
    return lines;
  }

  public static List<String> details(StatusReport.Connector connector, boolean withPartitions) {
    Map<String, List<StatusReport.PartitionStatus>> byTopic =
        connector.partitions().stream()
            .collect(Collectors.groupingBy(StatusReport.PartitionStatus::topic));
    List<String> lines = new ArrayList<>(List.of("", title(connector)));
    lines.addAll(
        grid(
            List.of(
                "TABLE",
                "KIND",
                "HISTORY",
                "STATE",
                "LAG",
                "LAST COMMIT",
                "SOURCE TIME",
                "REJECTED"),
            connector.tables().stream()
                .map(
                    table ->
                        row(
                            table,
                            table.topics().stream()
                                .flatMap(topic -> byTopic.getOrDefault(topic, List.of()).stream())
                                .toList()))
                .toList()));
    if (withPartitions && !connector.partitions().isEmpty()) {
      lines.add("");
      lines.addAll(
          grid(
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
                  .toList()));
    }
    return lines;
  }

  private static String title(StatusReport.Connector connector) {
    return connector.name() == null ? "pawl sync" : "connector " + connector.name();
  }

  private static List<@Nullable Object> row(
      StatusReport.TableStatus table, List<StatusReport.PartitionStatus> partitions) {
    return Arrays.<@Nullable Object>asList(
        table.table(),
        table.mirror() ? "mirror" : "view",
        table.history() ? "on" : "off",
        state(table, partitions),
        partitions.stream()
            .map(StatusReport.PartitionStatus::lag)
            .filter(Objects::nonNull)
            .reduce(Long::sum)
            .orElse(null),
        latest(partitions, StatusReport.PartitionStatus::lastCommit),
        latest(partitions, StatusReport.PartitionStatus::sourceTime),
        table.rejected());
  }

  private static String state(
      StatusReport.TableStatus table, List<StatusReport.PartitionStatus> partitions) {
    Map<String, Boolean> states = new LinkedHashMap<>();
    states.put("stopped", table.stopped());
    states.put("paused", table.paused() != null);
    states.put("in doubt", !table.doubts().isEmpty());
    states.put(
        "waiting",
        table.rowsWaiting()
            || (table.paused() == null
                && partitions.stream().anyMatch(StatusReport.PartitionStatus::held)));
    states.put("sweep waiting", table.sweepWaiting());
    states.put(
        "rebuilding", partitions.stream().anyMatch(StatusReport.PartitionStatus::rebuilding));
    states.values().removeIf(applies -> !applies);
    return states.isEmpty() ? "ok" : String.join(", ", states.keySet());
  }

  private static @Nullable Instant latest(
      List<StatusReport.PartitionStatus> partitions,
      Function<StatusReport.PartitionStatus, @Nullable String> time) {
    return partitions.stream()
        .map(time)
        .filter(Objects::nonNull)
        .map(text -> Instant.parse(text).truncatedTo(ChronoUnit.SECONDS))
        .max(Instant::compareTo)
        .orElse(null);
  }

  private static List<String> grid(List<String> header, List<List<@Nullable Object>> rows) {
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
    return lines.stream().map(line -> format.formatted(line.toArray()).stripTrailing()).toList();
  }
}
