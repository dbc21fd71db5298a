package dev.pawl.benchmark;

import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.time.Duration;

/** The yardsticks that are no sink. */
enum Rival implements Racer {
  /** Its time includes decoding at the source, and its tables exist already. */
  LOGICAL_REPLICATION("PostgreSQL's logical replication") {
    @Override
    public double drain(Worker worker, Backlog backlog) {
      Database source = backlog.source();
      Database target = Postgres.shared().newDatabase();
      backlog.createTables(target, "");
      boolean streams = source.has(Backlog.END_MARK);
      target.run("CREATE TABLE " + Backlog.END_MARK + " ()");
      source.run(
          streams
              ? "SELECT pg_copy_logical_replication_slot('" + backlog.startSlot() + "', 'rival')"
              : "SELECT pg_create_logical_replication_slot('rival', 'pgoutput')");
      target.run("CHECKPOINT");
      long began = System.nanoTime();
      target.run(
          "CREATE SUBSCRIPTION rival CONNECTION 'host=%s port=%s dbname=%s user=postgres password=%s' PUBLICATION dbz_publication WITH (create_slot = false, slot_name = rival, copy_data = %s)"
              .formatted(source.host(), source.port(), source.name(), Postgres.PASSWORD, !streams));
      Wait.until(
          "the subscription has caught up",
          Duration.ofMinutes(20),
          () -> {
            Wait.millis(50);
            return streams
                ? target.count(Backlog.END_MARK) == 1
                : target.count("pg_subscription_rel WHERE srsubstate IN ('i', 'd')") == 0;
          });
      double rate = backlog.changes() * 1e9 / (System.nanoTime() - began);
      target.run("DROP SUBSCRIPTION rival");
      Contender.PAWL.requireEqual(backlog, target);
      Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
      return rate;
    }
  },

  /** No sink can be faster than Connect's own fetching. */
  CONNECT_ALONE("Connect, dropping every record unread") {
    @Override
    public double drain(Worker worker, Backlog backlog) {
      String bytes = "org.apache.kafka.connect.converters.ByteArrayConverter";
      Contender dropping =
          Contender.pawl(
              name(),
              "key.converter",
              bytes,
              "value.converter",
              bytes,
              "transforms",
              "drop",
              "transforms.drop.type",
              "org.apache.kafka.connect.transforms.Filter");
      Database target = dropping.newTarget(backlog);
      double rate = Contender.drain(dropping.connector(worker, backlog, target), backlog, target);
      Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
      return rate;
    }
  };

  private final String title;

  Rival(String title) {
    this.title = title;
  }

  @Override
  public String title() {
    return title;
  }
}
