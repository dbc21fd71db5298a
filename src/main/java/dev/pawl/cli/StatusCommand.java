package dev.pawl.cli;

import dev.pawl.json.Json;
import dev.pawl.kafka.AdminKafkaMetadata;
import dev.pawl.model.InputException;
import dev.pawl.ops.StatusReport;
import dev.pawl.ops.StatusText;
import dev.pawl.postgres.jdbc.Db;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "status",
    description =
        "Says whether anything needs attention, and then how each table stands. With the brokers it shows lag too.",
    footer = {
      "  pawl status --url \"$URL\"",
      "  pawl status --url \"$URL\" --check --connector shop-sink",
      "  pawl status --url \"$URL\" --bootstrap-servers kafka:9092 --partitions"
    },
    sortOptions = false)
final class StatusCommand implements Callable<Integer> {
  @Mixin TargetOptions target = new TargetOptions();
  @Mixin KafkaOptions kafka = new KafkaOptions();

  @Option(
      names = "--connector",
      paramLabel = "NAME",
      description = "Show only this connector. It can repeat.")
  List<String> names = new ArrayList<>();

  @Option(
      names = "--check",
      description =
          "Show only what is stopped, paused, waiting or in doubt, and exit 1 if anything is.")
  boolean check;

  @Option(names = "--partitions", description = "Add a line for each partition.")
  boolean partitions;

  @Option(names = "--json", description = "Print JSON.")
  boolean json;

  @Override
  public Integer call() throws IOException {
    try (Db db = target.open(true);
        AdminKafkaMetadata log = kafka.isGiven() ? kafka.open() : null) {
      List<StatusReport.Connector> connectors =
          chosen(StatusReport.read(db, topics -> log == null ? Map.of() : log.extentsOf(topics)));
      boolean ok = connectors.stream().allMatch(connector -> connector.concerns().isEmpty());
      if (json) {
        System.out.println(Json.write(new Result(ok, connectors)));
      } else if (connectors.isEmpty()) {
        System.out.println("Pawl keeps nothing in this database.");
      } else {
        StatusText.verdict(connectors).forEach(System.out::println);
        connectors.stream()
            .filter(connector -> !check)
            .flatMap(connector -> StatusText.details(connector, partitions).stream())
            .forEach(System.out::println);
      }
      return check && !ok ? 1 : 0;
    }
  }

  record Result(boolean ok, List<StatusReport.Connector> connectors) {}

  /** A check of the wrong database, or of a misspelt name, must not pass for ever. */
  private List<StatusReport.Connector> chosen(List<StatusReport.Connector> all) {
    for (String name : names) {
      if (all.stream().noneMatch(connector -> name.equals(connector.name()))) {
        throw new InputException(
            "no connector " + name + " has written to this database. Check --connector and --url");
      }
    }
    if (check && all.isEmpty()) {
      throw new InputException("Pawl keeps nothing in this database. Check --url");
    }
    return all.stream()
        .filter(connector -> names.isEmpty() || names.contains(connector.name()))
        .toList();
  }
}
