package dev.pawl.postgres;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyIn;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;

/**
 * One connection. All work runs between {@link #begin} and {@link #commit}, and sets nothing
 * beyond.
 */
public final class Db implements AutoCloseable {
  /** Where and as whom to connect. What the URL says wins over the rest. */
  public record Address(String url, @Nullable String user, @Nullable String password) {
    @Override
    public String toString() {
      return "a PostgreSQL address";
    }
  }

  /** Reads the current row of a result. */
  @FunctionalInterface
  interface Row<T> {
    T read(ResultSet row) throws SQLException;
  }

  /** Uses the current row of a result. */
  @FunctionalInterface
  interface Visitor {
    void visit(ResultSet row) throws SQLException;
  }

  @FunctionalInterface
  private interface Call<T> {
    T run() throws SQLException;
  }

  @FunctionalInterface
  private interface Action {
    void run() throws SQLException;
  }

  private static final String BEGIN =
      """
      SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
      SELECT set_config('timezone', 'UTC', true), set_config('intervalstyle', 'postgres', true),
        set_config('bytea_output', 'hex', true), set_config('extra_float_digits', '3', true),
        set_config('jit', 'off', true), set_config('work_mem', '64MB', true),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
      """;

  /** Statistics lag behind a table that is filling, and a plan made from them would scan it all. */
  private static final String PLAN =
      """
      set_config('enable_seqscan', %1$s, true), set_config('enable_hashjoin', %1$s, true),
      set_config('enable_mergejoin', %1$s, true), set_config('plan_cache_mode', %2$s, true)
      """;

  private static final String PLAN_BY_KEY = PLAN.formatted("'off'", "'force_generic_plan'");
  private static final String PLAN_FREELY = PLAN.formatted("'on'", "'auto'");

  private final Connection connection;
  private int patienceMillis;
  private boolean byKey;

  private Db(Connection connection) {
    this.connection = connection;
  }

  /**
   * Connects to a server, which must take writes unless {@code readOnly}.
   *
   * @param patienceSeconds how long the server may be silent, or 0 for no limit
   */
  public static Db connect(Address address, boolean readOnly, int patienceSeconds) {
    Properties properties = new Properties();
    properties.setProperty("ApplicationName", "pawl");
    properties.setProperty("connectTimeout", "5");
    properties.setProperty("loginTimeout", "8");
    properties.setProperty("tcpKeepAlive", "true");
    properties.setProperty("prepareThreshold", "2");
    properties.setProperty("socketTimeout", Integer.toString(patienceSeconds));
    properties.setProperty("targetServerType", readOnly ? "any" : "primary");
    Optional.ofNullable(address.user()).ifPresent(user -> properties.setProperty("user", user));
    Optional.ofNullable(address.password())
        .ifPresent(password -> properties.setProperty("password", password));
    return call(
        () -> {
          // DriverManager does not see a driver inside a plugin, and its errors quote the URL.
          Connection connection =
              isUrl(address.url())
                  ? new org.postgresql.Driver().connect(address.url(), properties)
                  : null;
          if (connection == null) {
            throw new SQLException(
                "the URL is not a PostgreSQL JDBC URL, with the user and password apart from it",
                "F0000");
          }
          connection.setAutoCommit(false);
          Db db = new Db(connection);
          db.patienceMillis = connection.getNetworkTimeout();
          return db;
        });
  }

  /** The driver logs a URL that it cannot parse, password and all. */
  private static boolean isUrl(String url) {
    return url.matches("jdbc:postgresql:(//[^/?@]*/)?[^/?@]*(\\?.*)?");
  }

  /** Starts a transaction for work on whole tables, which takes as long as it takes. */
  public void begin() {
    byKey = false;
    waitForServer(0);
    update(BEGIN);
  }

  /**
   * Starts a transaction of short statements. It waits for no lock, and for no client, for long.
   */
  public void beginBatch() {
    byKey = true;
    waitForServer(patienceMillis);
    update(
        BEGIN
            + ", set_config('lock_timeout', '5s', true), set_config('idle_in_transaction_session_timeout', '2min', true), "
            + PLAN_BY_KEY);
  }

  /** Runs work on whole tables from within a batch. */
  <T> T inBulk(Supplier<T> work) {
    if (!byKey) {
      return work.get();
    }
    byKey = false;
    waitForServer(0);
    try {
      update("SELECT " + PLAN_FREELY);
      T result = work.get();
      update("SELECT " + PLAN_BY_KEY);
      return result;
    } finally {
      byKey = true;
      waitForServer(patienceMillis);
    }
  }

  private void waitForServer(int millis) {
    run(() -> connection.setNetworkTimeout(Runnable::run, millis));
  }

  public void commit() {
    // After an error the driver's own commit would roll back and report success.
    if (call(() -> connection.unwrap(BaseConnection.class)).getTransactionState()
        == TransactionState.FAILED) {
      throw new IllegalStateException("commit after a failed statement");
    }
    run(connection::commit);
  }

  public void rollback() {
    run(connection::rollback);
  }

  /** The server's time, in microseconds since 1970. */
  public long clock() {
    return number("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint");
  }

  /** Keeps an open transaction from timing out as idle. */
  public void ping() {
    update("SELECT 1");
  }

  /** Runs statements and returns how many rows the first one changed. */
  long update(String sql, @Nullable Object... parameters) {
    return call(
        () -> {
          try (PreparedStatement statement = prepare(sql, parameters)) {
            statement.execute();
            return statement.getLargeUpdateCount();
          }
        });
  }

  void each(String sql, Visitor visitor, @Nullable Object... parameters) {
    stream(0, sql, visitor, parameters);
  }

  /** As {@link #each}, holding at most {@code fetchSize} rows at a time. */
  void stream(int fetchSize, String sql, Visitor visitor, @Nullable Object... parameters) {
    run(
        () -> {
          try (PreparedStatement statement = prepare(sql, parameters)) {
            statement.setFetchSize(fetchSize);
            try (ResultSet rows = statement.executeQuery()) {
              while (rows.next()) {
                visitor.visit(rows);
              }
            }
          }
        });
  }

  <T> List<T> list(String sql, Row<T> reader, @Nullable Object... parameters) {
    List<T> list = new ArrayList<>();
    each(sql, row -> list.add(reader.read(row)), parameters);
    return list;
  }

  List<String> texts(String sql, @Nullable Object... parameters) {
    return list(sql, row -> row.getString(1), parameters);
  }

  long number(String sql, @Nullable Object... parameters) {
    return list(sql, row -> row.getLong(1), parameters).get(0);
  }

  boolean exists(String query, @Nullable Object... parameters) {
    return number("SELECT EXISTS (" + query + ")::int", parameters) == 1;
  }

  /**
   * Runs a COPY FROM STDIN, and counts its rows. If {@code rows} fails, so does the transaction.
   */
  long copy(String into, Consumer<Copy> rows) {
    CopyIn in =
        call(
            () ->
                connection
                    .unwrap(PGConnection.class)
                    .getCopyAPI()
                    .copyIn("COPY " + into + " FROM STDIN"));
    try {
      Copy copy = new Copy(bytes -> run(() -> in.writeToCopy(bytes, 0, bytes.length)));
      rows.accept(copy);
      copy.flush();
      return call(in::endCopy);
    } finally {
      // An open COPY would block every later statement.
      if (in.isActive() && !call(connection::isClosed)) {
        run(in::cancelCopy);
      }
    }
  }

  /** Quotes text for DDL, which cannot bind values. */
  String literal(String text) {
    return "'" + call(() -> connection.unwrap(PGConnection.class).escapeLiteral(text)) + "'";
  }

  private PreparedStatement prepare(String sql, @Nullable Object... parameters)
      throws SQLException {
    PreparedStatement statement = connection.prepareStatement(sql);
    for (int i = 0; i < parameters.length; i++) {
      statement.setObject(i + 1, parameters[i]);
    }
    return statement;
  }

  /** Drops the connection, from any thread. The server rolls back what was open. */
  @Override
  public void close() {
    run(() -> connection.abort(Runnable::run));
  }

  private static void run(Action action) {
    call(
        () -> {
          action.run();
          return true;
        });
  }

  private static <T> T call(Call<T> call) {
    try {
      return call.run();
    } catch (SQLException e) {
      throw new SqlFailure(e);
    }
  }
}
