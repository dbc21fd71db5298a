package dev.pawl.stack;

import dev.pawl.postgres.jdbc.Db;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Collectors;

/** One database, as its superuser sees it. */
public record Database(String host, int port, String name) {
  public String url() {
    return "jdbc:postgresql://" + host + ":" + port + "/" + name;
  }

  public Db.Address address() {
    return new Db.Address(url(), "postgres", Postgres.PASSWORD);
  }

  public Connection connect() throws SQLException {
    Connection connection = DriverManager.getConnection(url(), "postgres", Postgres.PASSWORD);
    try (Statement statement = connection.createStatement()) {
      statement.execute("SET TimeZone = 'UTC'");
    }
    return connection;
  }

  public void run(String sql) {
    Unchecked.get(
        () -> {
          try (Connection connection = connect()) {
            return run(connection, sql);
          }
        });
  }

  public static boolean run(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      return statement.execute(sql);
    }
  }

  public List<List<String>> table(String sql) {
    return Unchecked.get(
        () -> {
          try (Connection connection = connect()) {
            return table(connection, sql);
          }
        });
  }

  public static List<List<String>> table(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement();
        ResultSet result = statement.executeQuery(sql)) {
      List<List<String>> rows = new ArrayList<>();
      while (result.next()) {
        List<String> row = new ArrayList<>();
        for (int i = 1; i <= result.getMetaData().getColumnCount(); i++) {
          row.add(result.getString(i));
        }
        rows.add(row);
      }
      return rows;
    }
  }

  /** Each row with its values joined by "|", and NULL as "null". */
  public List<String> rows(String sql) {
    return table(sql).stream().map(row -> String.join("|", row)).toList();
  }

  public String value(String sql) {
    return table(sql).get(0).get(0);
  }

  public long count(String from) {
    return Long.parseLong(value("SELECT count(*) FROM " + from));
  }

  /** Skips the test on a server that was built without ICU, as conda-forge's 16 is. */
  public void assumeIcu() {
    org.junit.jupiter.api.Assumptions.assumeTrue(
        count("pg_collation WHERE collprovider = 'i' AND collname <> 'unicode'") > 0,
        "the server has no ICU");
  }

  public boolean has(String relation) {
    return value("SELECT to_regclass('" + relation + "')") != null;
  }

  /** A digest of a relation's rows, in any order. */
  public String digest(String relation) {
    return digests(List.of(relation)).get(0);
  }

  public List<String> digests(List<String> relations) {
    return Unchecked.get(
        () -> {
          try (Connection connection = connect()) {
            List<String> digests = new ArrayList<>();
            for (String relation : relations) {
              digests.add(
                  table(
                          connection,
                          "SELECT count(*) || '/' || coalesce(sum(hashtextextended(t::text, 0)::numeric), 0) FROM "
                              + relation
                              + " t")
                      .get(0)
                      .get(0));
            }
            return digests;
          }
        });
  }

  /**
   * Differs whenever a row of data, history or batches has been written, even to the same values.
   */
  public List<String> tuples() {
    List<String> tables =
        rows(
            """
            SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind = 'r' AND nspname NOT IN ('pg_catalog', 'information_schema')
              AND (nspname <> 'pawl' OR relname IN ('batches', 'parked', 'tables')) ORDER BY 1
            """);
    Iterator<String> digests =
        digests(
                tables.stream()
                    .map(table -> "(SELECT ctid AS at, xmin AS by FROM " + table + ")")
                    .toList())
            .iterator();
    return tables.stream().map(table -> table + " " + digests.next()).toList();
  }

  /** The text of every row of every table, as a dump would have it. */
  public String everything() {
    return rows(
            "SELECT oid::regclass FROM pg_class WHERE relkind = 'r' AND relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')")
        .stream()
        .flatMap(table -> rows("SELECT r::text FROM " + table + " r").stream())
        .collect(Collectors.joining("\n"));
  }
}
