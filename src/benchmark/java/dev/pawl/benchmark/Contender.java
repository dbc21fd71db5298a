package dev.pawl.benchmark;

import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Worker;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** A sink as it is set up for one run. It starts from the example config. */
record Contender(String name, boolean peer, boolean mirror, String targetSql, List<String> settings)
    implements Racer {
  Contender(String name, boolean peer, boolean mirror, List<String> settings) {
    this(name, peer, mirror, "", settings);
  }

  static Contender mirror(String name, String targetSql, String... settings) {
    return new Contender(name, false, true, targetSql, List.of(settings));
  }

  static final Contender PAWL = pawl("Pawl");
  static final Contender PEER = new Contender("Debezium JDBC sink", true, true, List.of());

  private static final String STOCK = "org.apache.kafka.connect.json.JsonConverter";
  static final Contender STOCK_CONVERTER =
      pawl(
          "Pawl, stock converter",
          "key.converter",
          STOCK,
          "value.converter",
          STOCK,
          "value.converter.replace.null.with.default",
          "false");

  static final Contender PEER_WITH_PAWLS_CONVERTER =
      PEER.with(
          ", behind Pawl's converter",
          "key.converter",
          "dev.pawl.PawlJsonConverter",
          "value.converter",
          "dev.pawl.PawlJsonConverter");

  @Override
  public String title() {
    return name;
  }

  static Contender pawl(String name, String... settings) {
    return new Contender(name, false, false, List.of(settings));
  }

  Contender with(String suffix, String... more) {
    return new Contender(
        name + suffix,
        peer,
        mirror,
        targetSql,
        Stream.concat(settings.stream(), Stream.of(more)).toList());
  }

  /** The peer names a table after its topic. */
  String tablePrefix(Backlog backlog) {
    return peer ? backlog.prefix() + "_public_" : "";
  }

  Connector connector(Worker worker, Backlog backlog, Database target) {
    Connector sink =
        Connector.sink(worker, backlog.prefix(), target)
            .with(
                "topics.regex",
                backlog.prefix() + "\\.public\\..*",
                "hold.grace.ms",
                null,
                "consumer.override.metadata.max.age.ms",
                "10000");
    if (peer) {
      sink.asJdbcSink("postgres")
          .with("batch.size", "5000", "use.reduction.buffer", "true")
          // Its batch is no larger than a poll.
          .with(
              "consumer.override.max.poll.records",
              "5000",
              "consumer.override.fetch.max.bytes",
              "16777216");
    }
    return sink.with(
        settings.stream()
            .map(setting -> setting.replace("PREFIX", backlog.prefix()))
            .toArray(String[]::new));
  }

  Database newTarget(Backlog backlog) {
    Database target = Postgres.shared().newDatabase();
    if (mirror) {
      backlog.createTables(target, tablePrefix(backlog));
      target.run(targetSql);
    }
    return target;
  }

  @Override
  public double drain(Worker worker, Backlog backlog) {
    Database target = newTarget(backlog);
    double rate = drain(connector(worker, backlog, target), backlog, target);
    requireEqual(backlog, target);
    Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
    return rate;
  }

  /** The clock runs from the task's start until Connect has committed the last offset. */
  static double drain(Connector sink, Backlog backlog, Database target) {
    target.run("CHECKPOINT");
    try (sink) {
      sink.deploy().awaitRunning();
      long began = System.nanoTime();
      sink.awaitCaughtUp(Duration.ofMinutes(20));
      return backlog.changes() * 1e9 / (System.nanoTime() - began);
    }
  }

  void requireEqual(Backlog backlog, Database target) {
    List<String> wanted = backlog.source().digests(backlog.tables());
    List<String> got =
        target.digests(
            backlog.tables().stream().map(table -> tablePrefix(backlog) + table).toList());
    for (int i = 0; i < wanted.size(); i++) {
      if (!wanted.get(i).equals(got.get(i))) {
        String table = backlog.tables().get(i);
        throw new AssertionError(name + " ended unequal to the source in " + table);
      }
    }
  }
}
