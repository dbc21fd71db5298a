package dev.pawl.it;

import dev.pawl.stack.Database;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Six ordinary migrations that Kafka never hears of, each on a table of its own, and writes to go
 * with them.
 */
final class Migrations {
  /** A migration, with the table that it leaves and the doubt that it must raise. */
  record Step(String table, String sql, String doubt) {}

  static final int ROWS = 20;

  static final List<Step> ALL =
      List.of(
          new Step("renamed", "ALTER TABLE original RENAME TO renamed", "unknown_key"),
          new Step(
              "remade",
              "DROP TABLE remade; CREATE TABLE remade (id int PRIMARY KEY, n int); INSERT INTO remade SELECT k, -k FROM generate_series(1, 14) k",
              "reinserted_key"),
          new Step(
              "dated",
              "ALTER TABLE dated ADD created timestamptz DEFAULT now()",
              "unfilled_column"),
          new Step(
              "tokens",
              "ALTER TABLE tokens ADD token uuid DEFAULT gen_random_uuid()",
              "unfilled_column"),
          new Step("tagged", "ALTER TABLE tagged ADD tags text[] DEFAULT '{}'", "unfilled_column"),
          new Step(
              "prices",
              "ALTER TABLE prices ALTER n TYPE numeric USING n / 100.0",
              "converted_column"));

  static final List<String> BEFORE =
      List.of("original", "remade", "dated", "tokens", "tagged", "prices");

  private Migrations() {}

  static String tablesIn(String schema) {
    return BEFORE.stream()
        .map(
            table ->
                "CREATE TABLE %1$s.%2$s (id int PRIMARY KEY, n int); INSERT INTO %1$s.%2$s SELECT k, 150 * k FROM generate_series(1, %3$s) k;"
                    .formatted(schema, table, ROWS))
        .collect(Collectors.joining());
  }

  /** Runs one, and then the change that is the first record to show it. */
  static void run(Database source, String schema, Step step) {
    source.run("SET search_path = " + schema + "; " + step.sql());
    source.run("UPDATE " + schema + "." + step.table() + " SET n = n + 1 WHERE id = 1");
  }
}
