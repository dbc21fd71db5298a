package dev.pawl.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Worker;
import java.util.List;

/** What bad records cost a load that tolerates them, by what it takes to find them. */
final class BadRecordRace {
  private static final int ROWS = 200_000;

  private static final String TRIGGER =
      """
      CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE check_violation; END';
      CREATE TRIGGER refuse BEFORE INSERT ON orders FOR EACH ROW WHEN (NEW.status <> 'new') EXECUTE FUNCTION refuse()
      """;

  private record Rejecting(Contender contender, int bad) implements Racer {
    Rejecting(String title, int bad, String targetSql, String... settings) {
      this(Contender.mirror(title, targetSql, settings).with("", "errors.tolerance", "all"), bad);
    }

    @Override
    public String title() {
      return contender.title();
    }

    @Override
    public double drain(Worker worker, Backlog backlog) {
      Database target = contender.newTarget(backlog);
      double rate = Contender.drain(contender.connector(worker, backlog, target), backlog, target);
      assertThat(List.of(target.count("pawl.rejected"), target.count("orders")))
          .containsExactly((long) bad, (long) ROWS - bad);
      Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
      return rate;
    }
  }

  private BadRecordRace() {}

  static Backlog backlog(Worker worker) {
    String row =
        Backlog.ORDER.replace("'new'", "CASE k % 100 WHEN 37 THEN 'malformed' ELSE 'new' END");
    return Backlog.create(Backlog.ORDERS, List.of("orders"), ROWS)
        .published(
            worker,
            "INSERT INTO orders SELECT " + row + " FROM generate_series(1, " + ROWS + ") k");
  }

  static List<Racer> racers() {
    return List.of(
        new Rejecting("None is bad", 0, ""),
        new Rejecting(
            "1% too long for a column",
            ROWS / 100, "ALTER TABLE orders ALTER status TYPE varchar(5)"),
        new Rejecting(
            "1% against a CHECK", ROWS / 100, "ALTER TABLE orders ADD CHECK (status = 'new')"),
        new Rejecting(
            "All too long for a column", ROWS, "ALTER TABLE orders ALTER status TYPE varchar(1)"),
        new Rejecting("All against a CHECK", ROWS, "ALTER TABLE orders ADD CHECK (status = '')"),
        new Rejecting(
            "All read with the wrong converter",
            ROWS,
            "",
            "value.converter",
            "org.apache.kafka.connect.storage.StringConverter"),
        new Rejecting("1% refused by a trigger", ROWS / 100, TRIGGER),
        new Rejecting(
            "1% against a unique index",
            ROWS / 100 - 1, "CREATE UNIQUE INDEX ON orders (status) WHERE status <> 'new'"));
  }

  static void run(Worker worker) {
    Backlog backlog = backlog(worker);
    racers().subList(0, 4).forEach(racer -> racer.drain(worker, backlog));
    Benchmark.race(
        worker,
        "200,000 rows into a mirror, with errors.tolerance=all",
        backlog,
        Benchmark.ROUNDS,
        racers());
    backlog.delete(worker.broker());
  }
}
