package dev.pawl.postgres.jdbc;

import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Sends statements together, in one round trip. The server runs them in order, each with a snapshot
 * of its own, and skips the rest after one that fails.
 *
 * <p>Only the last of them may return many rows. The server would otherwise wait for those to be
 * read, while the driver waits to send the statements behind them.
 */
final class Pipeline {
  /** Past this many statements the driver would take another round trip anyway. */
  private static final int MAX_STATEMENTS = 250;

  /** The driver takes 65,535 in all, and one statement has up to about 1,600. */
  private static final int MAX_PARAMETERS = 60_000;

  /**
   * A statement, with what reads its rows.
   *
   * @param isControl whether it only sets something or marks a savepoint, and so cannot be refused
   */
  record Statement(
      String sql, Db.Visitor visitor, @Nullable Object[] parameters, boolean isControl) {}

  private final Link link;
  private final List<Statement> waiting = new ArrayList<>();
  private int parameters;

  Pipeline(Link link) {
    this.link = link;
  }

  void add(Statement statement) {
    if (waiting.size() >= MAX_STATEMENTS
        || parameters + statement.parameters().length > MAX_PARAMETERS) {
      flush();
    }
    waiting.add(statement);
    parameters += statement.parameters().length;
  }

  boolean hasWork() {
    return waiting.stream().anyMatch(statement -> !statement.isControl());
  }

  /** Forgets all but the control statements, ahead of a rollback to a savepoint. */
  void dropWork() {
    waiting.removeIf(statement -> !statement.isControl());
  }

  void clear() {
    waiting.clear();
    parameters = 0;
  }

  void flush() {
    if (!waiting.isEmpty()) {
      send(0);
    }
  }

  /**
   * Sends what waits, and returns how many rows the last statement returned or changed.
   *
   * @param fetchSize how many rows to hold at a time, or 0 for all; it needs a statement by itself
   */
  long send(int fetchSize) {
    List<Statement> statements = List.copyOf(waiting);
    clear();
    String sql =
        statements.size() == 1
            ? statements.get(0).sql()
            : statements.stream().map(Statement::sql).collect(Collectors.joining(";"));
    try (PreparedStatement sent = link.call(driver -> driver.prepareStatement(sql))) {
      int place = 1;
      for (Statement statement : statements) {
        for (Object parameter : statement.parameters()) {
          sent.setObject(place++, parameter);
        }
      }
      sent.setFetchSize(fetchSize);
      link.run(driver -> sent.execute());
      long count = 0;
      for (Statement statement : statements) {
        count = read(sent, statement.visitor());
        sent.getMoreResults();
      }
      return count;
    } catch (SQLException e) {
      throw new SqlFailure(e);
    }
  }

  private long read(PreparedStatement sent, Db.Visitor visitor) throws SQLException {
    ResultSet rows = sent.getResultSet();
    if (rows == null) {
      return sent.getLargeUpdateCount();
    }
    boolean isFetched = sent.getFetchSize() == 0;
    long count = 0;
    for (; isFetched ? rows.next() : link.call(driver -> rows.next()); count++) {
      visitor.visit(rows);
    }
    return count;
  }
}
