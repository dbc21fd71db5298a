package dev.pawl.postgres.jdbc;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.Objects;
import java.util.Optional;
import java.util.Properties;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;

/** The driver's connection, with a watch for a link that has died. */
final class Link implements AutoCloseable {
  @FunctionalInterface
  interface Call<T> {
    T run(BaseConnection connection) throws SQLException;
  }

  @FunctionalInterface
  interface Action {
    void run(BaseConnection connection) throws SQLException;
  }

  private final BaseConnection connection;
  private @Nullable LinkWatchdog watchdog;

  private Link(BaseConnection connection) {
    this.connection = connection;
  }

  static Link open(Db.Address address, boolean readOnly, int timeoutSeconds) {
    Properties properties = new Properties();
    properties.setProperty("ApplicationName", "pawl");
    properties.setProperty("connectTimeout", "5");
    properties.setProperty("loginTimeout", "8");
    properties.setProperty("tcpKeepAlive", "true");
    properties.setProperty("prepareThreshold", "0");
    // Each set of tables has its own statements. The server keeps a plan for each that is cached.
    properties.setProperty("preparedStatementCacheQueries", "1024");
    properties.setProperty("preparedStatementCacheSizeMiB", "8");
    // No statement's result changes with a table, and each new table would have all planned again.
    properties.setProperty("flushCacheOnDdl", "false");
    properties.setProperty("socketTimeout", Integer.toString(timeoutSeconds));
    properties.setProperty("targetServerType", readOnly ? "any" : "primary");
    Optional.ofNullable(address.user()).ifPresent(user -> properties.setProperty("user", user));
    Optional.ofNullable(address.password())
        .ifPresent(password -> properties.setProperty("password", password));
    try {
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
      return new Link(connection.unwrap(BaseConnection.class));
    } catch (SQLException e) {
      throw new SqlFailure(e);
    }
  }

  /** The driver logs a URL that it cannot parse, password and all. */
  private static boolean isUrl(String url) {
    return url.matches("jdbc:postgresql:(//[^/?@]*/)?[^/?@]*(\\?.*)?");
  }

  /** Replaces the socket's timeout with a {@link LinkWatchdog}. */
  void watch(BooleanSupplier isAtWork) {
    int limit = call(Connection::getNetworkTimeout);
    if (limit > 0) {
      run(driver -> driver.setNetworkTimeout(Runnable::run, 0));
      watchdog = new LinkWatchdog(limit, isAtWork, this::close);
    }
  }

  void run(Action action) {
    call(
        driver -> {
          action.run(driver);
          return true;
        });
  }

  /** Makes one exchange with the server. */
  <T> T call(Call<T> call) {
    LinkWatchdog watching = watchdog;
    if (watching != null) {
      watching.mark();
    }
    try {
      return call.run(connection);
    } catch (SQLException e) {
      throw new SqlFailure(watching == null ? e : Objects.requireNonNullElse(watching.cause(), e));
    } finally {
      if (watching != null) {
        watching.mark();
      }
    }
  }

  @Override
  public void close() {
    if (watchdog != null) {
      watchdog.close();
    }
    try {
      connection.abort(Runnable::run);
    } catch (SQLException e) {
      throw new SqlFailure(e);
    }
  }
}
