package dev.pawl.demo;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;

/** `mvn -q -Pdemo`: a shop database through Debezium, Kafka and Pawl. With `-Dkeep` it stays up. */
public final class Demo {
  private static final List<String> TABLES = List.of("customers", "orders", "payments", "visits");
  private static final int TRANSFERS = 300;

  private final Database shop = Postgres.shared().newDatabase("shop");
  private final Database warehouse = Postgres.shared().newDatabase("warehouse");
  private final Worker worker = Worker.shared();
  private final Connector debezium = Connector.source(worker, "src", shop);
  private final Connector pawl =
      Connector.sink(worker, "src", warehouse)
          .with(
              "topics.regex",
              "src\\.public\\..*",
              "transaction.topic",
              "src.transaction",
              "history.enabled",
              "true",
              "table.name.map",
              "public\\.payments_.*:payments");

  private Demo() {}

  public static void main(String[] arguments) {
    try {
      System.out.println(
          "Starting PostgreSQL, Kafka, and a Connect worker with Debezium and Pawl ...");
      Demo demo = new Demo();
      demo.run();
      if (List.of(arguments).contains("true")) {
        demo.stayUp();
      }
      System.exit(0);
    } catch (Exception | AssertionError e) {
      System.out.println("The demo failed: " + e.getMessage());
      System.exit(1);
    }
  }

  private void run() throws Exception {
    shop.run(
        """
        CREATE TABLE customers (id int PRIMARY KEY, name text, credit numeric(8,2));
        CREATE TABLE orders (id int PRIMARY KEY, customer int, item text, note text);
        CREATE TABLE payments (id int, year int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
        CREATE TABLE payments_2025 PARTITION OF payments FOR VALUES IN (2025);
        CREATE TABLE payments_2026 PARTITION OF payments FOR VALUES IN (2026);
        CREATE TABLE visits (page text);
        ALTER TABLE visits REPLICA IDENTITY FULL;
        INSERT INTO payments VALUES (20, 2025), (21, 2025), (22, 2026);
        INSERT INTO visits VALUES ('home'), ('home'), ('home'), ('cart');
        INSERT INTO customers VALUES (1, 'north shop', 100), (2, 'south shop', 100);
        INSERT INTO orders VALUES (10, 1, 'kettle', NULL), (11, 2, 'teapot', 'gift'), (12, 2, 'cups', NULL)
        """);
    debezium.deploy();
    pawl.deploy();
    show("The snapshot");

    shop.run(
        "UPDATE orders SET note = '' WHERE id = 10; DELETE FROM orders WHERE id = 11; UPDATE orders SET id = 13 WHERE id = 12");
    show("An update, a delete and a changed key");

    shop.run(
        "UPDATE payments SET year = 2026 WHERE id = 20; TRUNCATE payments_2025; DELETE FROM visits WHERE ctid = (SELECT min(ctid) FROM visits)");
    show("A row moves out of a partition that is then truncated, and one of three equal rows goes");

    transferWhileReading();
    show("After the transfers");

    damageAndRepair();

    pawl.awaitCaughtUp();
    List<String> before = warehouse.tuples();
    pawl.replay();
    pawl.awaitCaughtUp();
    require(warehouse.tuples().equals(before), "the replay wrote to the target");
    System.out.printf(
        "%nThe offsets were reset and %d records replayed. No row was written.%n",
        worker.broker().size(pawl::reads));
  }

  private void damageAndRepair() {
    warehouse.run("UPDATE orders__versions SET item = 'oops' WHERE id = 10");
    System.out.printf("%nSomeone edits order 10 in the target.%n");
    require(command("verify").exit() == 1, "pawl verify missed the edit");
    require(command("repair").exit() == 0, "pawl repair failed");
    show("After the repair");
  }

  private Cli command(String name) {
    Cli run =
        Cli.run(warehouse, name, "--source-url", shop.url(), "--table", "orders", "--wait", "1");
    System.out.printf("$ pawl %s --table orders%n%s", name, (run.out() + run.err()).indent(2));
    return run;
  }

  private void transferWhileReading() throws Exception {
    int reads = 0;
    try (Connection source = shop.connect();
        Connection target = warehouse.connect()) {
      for (int i = 1; i <= TRANSFERS; i++) {
        Database.run(
            source,
            "UPDATE customers SET credit = credit + CASE id WHEN 1 THEN -0.25 ELSE 0.25 END");
        for (int look = 0; look < 5; look++, reads++) {
          require(
              Database.table(target, "SELECT sum(credit) FROM customers")
                  .equals(List.of(List.of("200.00"))),
              "a reader saw half a transfer");
          Wait.millis(2);
        }
      }
    }
    System.out.printf(
        "%n%d transfers of credit ran. All %d reads of the target meanwhile summed to 200.00.%n",
        TRANSFERS, reads);
  }

  private void show(String title) {
    try {
      Wait.until(
          "the target equals the source",
          Duration.ofSeconds(60),
          () ->
              TABLES.stream()
                  .allMatch(
                      table ->
                          warehouse.has(table)
                              && warehouse.digest(table).equals(shop.digest(table))));
    } finally {
      System.out.printf("%n%s%n  %-11s%-36s%s%n", title, "", "source", "target");
      for (String table : TABLES) {
        List<String> left = lines(shop, table);
        List<String> right = warehouse.has(table) ? lines(warehouse, table) : List.of();
        for (int i = 0; i < Math.max(left.size(), right.size()); i++) {
          System.out.printf(
              "  %-11s%-36s%s%n",
              i == 0 ? table : "",
              i < left.size() ? left.get(i) : "",
              i < right.size() ? right.get(i) : "");
        }
      }
      pawl.failure().ifPresent(System.out::println);
    }
  }

  private static List<String> lines(Database database, String table) {
    return database.rows("SELECT t::text FROM " + table + " t ORDER BY 1");
  }

  private void stayUp() throws InterruptedException {
    System.out.printf(
        "%nThe stack stays up until Ctrl-C.%n  source   psql postgresql://postgres@%s:%d/shop%n  target   psql postgresql://postgres@%1$s:%2$d/warehouse%n  Connect  curl %s/connectors%n  Kafka    %s%n  Pawl     %s status --url '%s?user=postgres'%n",
        shop.host(),
        shop.port(),
        worker.url(),
        worker.broker().address(),
        Cli.script(),
        warehouse.url());
    Thread.currentThread().join();
  }

  private static void require(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalStateException(otherwise);
    }
  }
}
