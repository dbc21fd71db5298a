package dev.pawl.benchmark;

import dev.pawl.stack.Broker;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Unchecked;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.sql.Connection;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Topics that real Debezium has filled, and the source whose changes they hold. */
record Backlog(String prefix, Database source, String ddl, List<String> tables, long changes) {
  static final String ORDERS =
      "CREATE TABLE %s (id bigint PRIMARY KEY, customer bigint, status text, note text, amount numeric(12,2), quantity integer, ref uuid, doc jsonb, created timestamptz, paid boolean)";

  /** The index is for the source's own updates. */
  static final String KEYLESS_ORDERS =
      ORDERS.replace(" PRIMARY KEY", "").replace("%s", "%1$s")
          + "; CREATE INDEX ON %1$s (id); ALTER TABLE %1$s REPLICA IDENTITY FULL";

  /**
   * A row of {@link #ORDERS} for key {@code k}. Keys are spread out, to leave room between them.
   */
  static final String ORDER =
      "k, k % 9973, 'new', 'order number ' || k, k % 100000 / 100.0, k % 17, md5(k::text)::uuid, jsonb_build_object('sku', k % 997, 'tags', '[\"a\",\"b\"]'::jsonb), timestamptz '2026-01-01' + k * interval '1.000001 s', false";

  /** A table that gets one row after the last change, to show a subscriber the end. */
  static final String END_MARK = "end_mark";

  /** Transactions of 600 inserts, 300 updates of earlier rows and 100 deletes. */
  static Backlog bulk(Worker worker, String ddl, int changes) {
    return streamed(
        worker,
        ddl,
        List.of("orders"),
        4,
        changes,
        changes / 1000,
        """
        INSERT INTO orders SELECT %s FROM generate_series(600 * n + 1, 600 * n + 600) k;
        UPDATE orders SET status = 'paid', paid = true, amount = amount + 1
          WHERE id IN (SELECT 600 * ((hashint4(300 * n + i) & 2147483647) %% (n + 1)) + 100 + i FROM generate_series(1, 300) i);
        DELETE FROM orders WHERE id IN (SELECT 600 * (n / 2) + 500 * (n %% 2) + i FROM generate_series(1, 100) i);
        """
            .formatted(ORDER));
  }

  /** Transactions of six inserts, three updates of earlier rows and one delete. */
  static Backlog mixed(Worker worker, int changes) {
    return streamed(
        worker,
        ORDERS,
        List.of("orders"),
        4,
        changes,
        changes / 10,
        """
        INSERT INTO orders SELECT %s FROM generate_series(60 * n + 10, 60 * n + 60, 10) k;
        UPDATE orders SET status = 'paid', paid = true, amount = amount + 1
          WHERE id IN (SELECT 60 * ((hashint4(3 * n + i) & 2147483647) %% (n + 1)) + 10 * i FROM generate_series(2, 4) i);
        DELETE FROM orders WHERE id = 60 * (n / 2) + CASE n %% 2 WHEN 0 THEN 10 ELSE 60 END;
        """
            .formatted(ORDER));
  }

  static Backlog snapshot(Worker worker, int rows) {
    return create(ORDERS, List.of("orders"), rows)
        .published(
            worker,
            "INSERT INTO orders SELECT " + ORDER + " FROM generate_series(1, " + rows + ") k");
  }

  /** A snapshot of a table that refers to itself, whose rows' parents lie anywhere. */
  static Backlog tree(Worker worker, int rows) {
    Backlog backlog =
        create(
            "CREATE TABLE %s (id bigint PRIMARY KEY, parent bigint, name text)",
            List.of("tree"), rows);
    return backlog.published(
        worker,
        "INSERT INTO tree SELECT k, nullif((hashint4(k) & 2147483647) % k, 0), 'node ' || k FROM generate_series(1, "
            + rows
            + ") k ORDER BY hashint4(k + 1)");
  }

  /**
   * A snapshot in which the children come before their parents, and a backlog of changes to both
   * behind it.
   */
  static Backlog family(Worker worker, int rows) {
    int parents = rows / 4;
    int transactions = rows / 20;
    Backlog backlog =
        create(
            "CREATE TABLE %s (id bigint PRIMARY KEY, parent bigint, name text)",
            List.of("line", "purchase"), rows + 4 * transactions);
    backlog.source.run(
        "INSERT INTO purchase SELECT k, NULL, 'order ' || k FROM generate_series(1, %1$s) k; INSERT INTO line SELECT k, 1 + k %% %1$s, 'line ' || k FROM generate_series(1, %2$s) k"
            .formatted(parents, rows - parents));
    try (Connector debezium = backlog.debezium(worker, 4)) {
      backlog.awaitStreaming();
      backlog.transact(
          transactions,
          "INSERT INTO purchase VALUES (-n); INSERT INTO line VALUES (-2 * n - 1, -n), (-2 * n - 2, -n); UPDATE line SET parent = -n WHERE id = n + 1;");
      backlog.awaitPublished(worker, debezium, backlog.changes);
    }
    backlog.dropSlot();
    return backlog;
  }

  /** Takes a snapshot of the rows that a statement adds. */
  Backlog published(Worker worker, String rows) {
    source.run(rows);
    try (Connector debezium = debezium(worker, 4)) {
      awaitPublished(worker, debezium, changes);
    }
    dropSlot();
    return this;
  }

  static Backlog hotKey(Worker worker, int changes) {
    return streamed(
        worker,
        ORDERS,
        List.of("orders"),
        4,
        changes,
        changes,
        "INSERT INTO orders SELECT "
            + ORDER
            + " FROM (VALUES (1)) v(k) ON CONFLICT (id) DO UPDATE SET quantity = n;");
  }

  static Backlog wide(Worker worker, int rows) {
    String columns =
        IntStream.range(1, 100)
            .mapToObj(i -> "c" + i + (i % 2 == 0 ? " text" : " bigint"))
            .collect(Collectors.joining(", "));
    String values =
        IntStream.range(1, 100)
            .mapToObj(i -> i % 2 == 0 ? "'value ' || k" : "k + " + i)
            .collect(Collectors.joining(", "));
    return streamed(
        worker,
        "CREATE TABLE %s (id bigint PRIMARY KEY, " + columns + ")",
        List.of("wide"),
        4,
        rows,
        rows / 10,
        "INSERT INTO wide SELECT k, " + values + " FROM generate_series(10 * n, 10 * n + 9) k;");
  }

  static Backlog large(Worker worker, int rows, int bytes) {
    return streamed(
        worker,
        "CREATE TABLE %s (id bigint PRIMARY KEY, body text)",
        List.of("large"),
        4,
        rows,
        rows,
        "INSERT INTO large SELECT n, repeat(string_agg(md5(n || '/' || i), ''), 10) FROM generate_series(1, "
            + bytes / 320
            + ") i;");
  }

  static Backlog manyTables(Worker worker, int count, int changes) {
    return streamed(
        worker,
        ORDERS,
        IntStream.range(0, count).mapToObj(i -> "orders" + i).toList(),
        1,
        changes,
        changes / 10,
        """
        EXECUTE format($q$INSERT INTO orders%%s SELECT %2$s FROM generate_series(10 * $1 + 1, 10 * $1 + 6) k$q$, n %% %1$s) USING n;
        EXECUTE format($q$UPDATE orders%%s SET status = 'paid' WHERE id - 10 * greatest($1 - %1$s, mod($1, %1$s)) IN (1, 2, 3)$q$, n %% %1$s) USING n;
        EXECUTE format($q$DELETE FROM orders%%s WHERE id = 10 * $1 + 6$q$, n %% %1$s) USING n;
        """
            .formatted(count, ORDER.replace("%", "%%")));
  }

  static Backlog oneTransaction(Worker worker, int rows) {
    return streamed(
        worker,
        "CREATE TABLE %s (id bigint PRIMARY KEY, v text)",
        List.of("bulk"),
        4,
        rows,
        1,
        "INSERT INTO bulk SELECT k, md5(k::text) FROM generate_series(1, " + rows + ") k;");
  }

  /** Runs a body once per transaction, numbered by {@code n}, while Debezium streams. */
  private static Backlog streamed(
      Worker worker,
      String ddl,
      List<String> tables,
      int partitions,
      int changes,
      int transactions,
      String body) {
    Backlog backlog = create(ddl, tables, changes);
    try (Connector debezium = backlog.debezium(worker, partitions)) {
      backlog.awaitStreaming();
      backlog.source.run(
          "SELECT pg_create_logical_replication_slot('" + backlog.startSlot() + "', 'pgoutput')");
      backlog.transact(transactions, body);
      long nullValues = body.contains("DELETE") && ddl.contains("PRIMARY KEY") ? changes / 10 : 0;
      backlog.awaitPublished(worker, debezium, changes + nullValues);
      Wait.until(
          "the last END is published",
          () ->
              worker.broker().size((backlog.prefix + ".transaction")::equals) >= 2L * transactions);
    }
    backlog.dropSlot();
    backlog.source.run("CREATE TABLE %1$s (); INSERT INTO %1$s DEFAULT VALUES".formatted(END_MARK));
    return backlog;
  }

  void transact(int transactions, String body) {
    Unchecked.get(
        () -> {
          try (Connection connection = source.connect()) {
            Database.run(
                connection,
                "SET synchronous_commit = off; SET enable_seqscan = off; SET jit = off");
            return Database.run(
                connection,
                "DO $$BEGIN FOR n IN 0.."
                    + (transactions - 1)
                    + " LOOP "
                    + body
                    + " COMMIT; END LOOP; END$$");
          }
        });
  }

  static Backlog create(String ddl, List<String> tables, int changes) {
    Backlog backlog =
        new Backlog(Connector.newPrefix(), Postgres.shared().newDatabase(), ddl, tables, changes);
    backlog.createTables(backlog.source, "");
    return backlog;
  }

  void createTables(Database database, String namePrefix) {
    database.run(
        tables.stream()
            .map(table -> ddl.formatted(namePrefix + table))
            .collect(Collectors.joining(";")));
  }

  Connector debezium(Worker worker, int partitions) {
    return debeziumSettings(worker, partitions).deploy();
  }

  /** Debezium's default types, which the peer reads best. */
  Connector debeziumSettings(Worker worker, int partitions) {
    return Connector.source(worker, prefix, source)
        .with(
            "decimal.handling.mode",
            null,
            "column.propagate.source.type",
            null,
            "topic.creation.default.partitions",
            Integer.toString(partitions),
            "poll.interval.ms",
            "1")
        .with(
            "max.queue.size.in.bytes",
            "50000000",
            "producer.override.batch.size",
            "500000",
            "producer.override.max.request.size",
            "4000000",
            "producer.override.linger.ms",
            "0");
  }

  /** A slot that stays before the first change, for a subscriber to start from a copy of. */
  String startSlot() {
    return prefix + "_start";
  }

  void awaitStreaming() {
    Wait.until(
        "Debezium streams",
        () ->
            source.count(
                    "pg_replication_slots s JOIN pg_stat_replication r ON r.pid = active_pid WHERE state = 'streaming' AND slot_name = '"
                        + prefix
                        + "'")
                == 1);
  }

  void dropSlot() {
    Wait.until(
        "the slot is free",
        () ->
            source.count("pg_replication_slots WHERE active AND slot_name = '" + prefix + "'")
                == 0);
    source.run("SELECT pg_drop_replication_slot('" + prefix + "')");
  }

  void awaitPublished(Worker worker, Connector debezium, long records) {
    Wait.until(
        "the backlog is published",
        Duration.ofMinutes(15),
        () -> {
          Wait.millis(500);
          debezium.requireHealthy();
          return worker.broker().size(this::hasRows) >= records;
        });
  }

  boolean hasRows(String topic) {
    return topic.startsWith(prefix + ".public.");
  }

  void delete(Broker broker) {
    Unchecked.get(
        () ->
            broker
                .admin()
                .deleteTopics(
                    broker.admin().listTopics().names().get().stream()
                        .filter(topic -> topic.startsWith(prefix + "."))
                        .toList())
                .all()
                .get());
    source.run(
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '"
            + startSlot()
            + "'");
    Postgres.shared().admin().run("DROP DATABASE " + source.name() + " WITH (FORCE)");
  }
}
