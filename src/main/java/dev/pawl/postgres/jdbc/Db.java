package dev.pawl.postgres.jdbc;

import static java.util.Objects.requireNonNull;

import dev.pawl.source.Position;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyIn;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.TransactionState;

/**
 * One connection. All work runs between {@link #begin} and {@link #commit}, and sets nothing
 * beyond. Settings, savepoints and whatever was {@link #queue}d travel with the next statement.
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
  public interface Row<T> {
    T read(ResultSet row) throws SQLException;
  }

  /** Uses the current row of a result. */
  @FunctionalInterface
  public interface Visitor {
    void visit(ResultSet row) throws SQLException;
  }

  /** Another transaction keeps a lock that a change of a relation needs. */
  public static final class LockedOut extends RuntimeException {
    private static final long serialVersionUID = 1;

    LockedOut() {
      super(null, null, false, false);
    }
  }

  /** How long a link may be dead before it is noticed. `socketTimeout` in the URL changes that. */
  public static final int SILENCE_SECONDS = 30;

  private static final Visitor IGNORE = row -> {};

  private static final String SETTINGS =
      """
      SELECT set_config('timezone', 'UTC', true), set_config('intervalstyle', 'postgres', true),
        set_config('bytea_output', 'hex', true), set_config('extra_float_digits', '3', true),
        set_config('jit', 'off', true), set_config('work_mem', '64MB', true),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
      """;

  /**
   * A wait for a lock ends before a role's statement timeout does, so that the two are told apart.
   */
  private static final String LOCK_TIMEOUT =
      "set_config('lock_timeout', least(5000, nullif(extract(epoch FROM current_setting('lock_timeout')::interval) * 1000, 0), nullif(extract(epoch FROM current_setting('statement_timeout')::interval) * 500, 0))::int::text, true)";

  /** Statistics lag behind a table that is filling, and a plan made from them would scan it all. */
  private static final String PLAN =
      """
      set_config('enable_seqscan', %1$s, true), set_config('enable_hashjoin', %1$s, true),
      set_config('enable_mergejoin', %1$s, true), set_config('plan_cache_mode', %2$s, true)
      """;

  private static final String PLAN_BY_KEY = PLAN.formatted("'off'", "'force_generic_plan'");
  private static final String DEFAULT_PLAN = PLAN.formatted("NULL", "NULL");

  private static final String END_ABANDONED =
      """
      SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
      WHERE usename = current_user AND datname = current_database()
        AND state LIKE 'idle in transaction%' AND state_change < now() - ? * interval '1 ms'
        AND locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = hashtextextended(?, 7)
      """;

  private final Link link;
  private final Pipeline pipeline;
  private volatile long backend;

  /** Whether a pooler gives each transaction whichever server connection is free. */
  private boolean pooled;

  /** Names the shared lock by which others know this connector's transactions, if it is one's. */
  private @Nullable String badge;

  private boolean inBatch;
  private @Nullable Boolean hasLz4;
  private boolean byKey;

  private Db(Link link) {
    this.link = link;
    pipeline = new Pipeline(link);
  }

  /**
   * Connects to a server, which must take writes unless {@code readOnly}.
   *
   * @param silenceSeconds how long the server may be silent without being at work
   */
  public static Db connect(Address address, boolean readOnly, int silenceSeconds) {
    Db db = new Db(Link.open(address, readOnly, silenceSeconds));
    try {
      db.prepareFor(address);
      return db;
    } catch (RuntimeException e) {
      db.close();
      throw e;
    }
  }

  private void prepareFor(Address address) {
    // A pooler makes up the process id that it gives its client. It may not know which statements
    // the client has prepared, and would then run another client's of the same name.
    backend = number("SELECT pg_backend_pid()");
    rollback();
    pooled = backend != link.call(PGConnection::getBackendPID);
    if (!address.url().contains("prepareThreshold=")) {
      link.run(driver -> driver.setPrepareThreshold(pooled ? 0 : 2));
    }
    link.watch(() -> isAtWork(address));
  }

  /** A server that refuses a second connection is at least there. */
  private boolean isAtWork(Address address) {
    try (Db other = new Db(Link.open(address, true, 5))) {
      return other.exists(
          "SELECT FROM pg_stat_activity WHERE pid = ? AND state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client'",
          backend);
    } catch (SqlFailure e) {
      return e.isFromServer() && e.state().equals("53300");
    }
  }

  /** Has every transaction show whose it is, for {@link #endAbandonedTransactions}. */
  public Db workingFor(String connector) {
    badge = "working for " + connector;
    return this;
  }

  /**
   * Ends the connector's transactions whose clients have been silent for a time. A frozen worker
   * would keep their locks, and one that was only slow tries again.
   */
  public void endAbandonedTransactions(Duration silence) {
    transact(() -> update(END_ABANDONED, silence.toMillis(), requireNonNull(badge)));
  }

  /** Starts a transaction for work on whole tables, which takes as long as it takes. */
  public void begin() {
    start(false, SETTINGS);
    pipeline.flush();
  }

  /**
   * Starts a transaction of short statements. It waits for no lock, and for no client, for long.
   */
  public void beginBatch() {
    start(
        true,
        SETTINGS
            + ", set_config('idle_in_transaction_session_timeout', '2min', true), "
            + LOCK_TIMEOUT
            + ", "
            + PLAN_BY_KEY);
  }

  private void start(boolean batch, String settings) {
    inBatch = batch;
    byKey = batch;
    control("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
    control(settings);
    if (badge != null) {
      control("SELECT pg_advisory_xact_lock_shared(hashtextextended(?, 7))", badge);
    }
    if (pooled) {
      backend = number("SELECT pg_backend_pid()");
    }
  }

  /** Runs work on whole tables, or work that fires triggers, from within a batch. */
  public <T> T withDefaultPlanner(Supplier<T> work) {
    if (!byKey) {
      return work.get();
    }
    try {
      restoreDefaultPlanner();
      T result = work.get();
      control("SELECT " + PLAN_BY_KEY);
      return result;
    } finally {
      byKey = true;
    }
  }

  /** Runs lookups by key from within {@link #withDefaultPlanner}. */
  public <T> T withKeyPlanner(Supplier<T> work) {
    if (byKey || !inBatch) {
      return work.get();
    }
    control("SELECT " + PLAN_BY_KEY);
    T result = work.get();
    control("SELECT " + DEFAULT_PLAN);
    return result;
  }

  /** Plans as the role would anywhere else, for the rest of the transaction. */
  public void restoreDefaultPlanner() {
    byKey = false;
    control("SELECT " + DEFAULT_PLAN);
  }

  /**
   * Runs DDL. Readers queue behind a statement that waits for a lock, so this waits only a moment.
   * A batch then gets {@link LockedOut}, and any other transaction tries again.
   */
  public void alter(String sql) {
    String restore =
        "SET LOCAL lock_timeout TO DEFAULT" + (inBatch ? "; SELECT " + LOCK_TIMEOUT : "");
    pipeline.flush();
    while (true) {
      try {
        execute(
            "SAVEPOINT ddl; SET LOCAL lock_timeout = '100ms'; "
                + sql
                + "; "
                + restore
                + "; RELEASE ddl");
        return;
      } catch (SqlFailure e) {
        if (!e.isLockTimeout()) {
          throw e;
        }
        execute("ROLLBACK TO ddl; RELEASE ddl");
        if (inBatch) {
          throw new LockedOut();
        }
        execute("SELECT pg_sleep(0.9)");
      }
    }
  }

  public void commit() {
    // After an error the driver's own commit would roll back and report success.
    if (link.call(BaseConnection::getTransactionState) == TransactionState.FAILED) {
      throw new IllegalStateException("commit after a failed statement");
    }
    update("COMMIT");
  }

  public void rollback() {
    pipeline.clear();
    link.run(Connection::rollback);
  }

  /** The server's time, in microseconds since 1970. */
  public long clock() {
    return number("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint");
  }

  /** The SQL for a count of microseconds as a point in time. */
  public static String instant(String micros) {
    return "('epoch'::timestamptz + " + micros + " * interval '1 microsecond')";
  }

  /** Takes turns with everyone else who names the same thing, until the transaction ends. */
  public void lock(String what) {
    queueLock(what);
    flushWork();
  }

  /** As {@link #lock}, with the next statement. */
  public void queueLock(String what) {
    queue("SELECT pg_advisory_xact_lock(hashtextextended(?, 7))", what);
  }

  /**
   * Runs work wholly or not at all. A failure that is not the connection's leaves the transaction
   * usable.
   */
  public <T> T inSavepoint(Supplier<T> work) {
    flushWork();
    control("SAVEPOINT part");
    try {
      T result = work.get();
      flushWork();
      control("RELEASE part");
      return result;
    } catch (RuntimeException e) {
      if (!(e instanceof SqlFailure failure && failure.isTransient())) {
        backToSavepoint();
        control("RELEASE part");
      }
      throw e;
    }
  }

  /** Undoes all that the innermost {@link #inSavepoint} has done so far, and gives up its locks. */
  public void backToSavepoint() {
    pipeline.dropWork();
    update("ROLLBACK TO part");
  }

  /** Runs work on whole tables in a transaction of its own. */
  public <T> T inTransaction(Supplier<T> work) {
    return committing(this::begin, work);
  }

  /** Runs short statements in a transaction of their own. */
  public <T> T inBatch(Supplier<T> work) {
    return committing(this::beginBatch, work);
  }

  /** As {@link #inTransaction}, for work that has no result. */
  public void transact(Runnable work) {
    inTransaction(
        () -> {
          work.run();
          return true;
        });
  }

  private <T> T committing(Runnable begin, Supplier<T> work) {
    try {
      begin.run();
      T result = work.get();
      commit();
      return result;
    } catch (RuntimeException e) {
      if (!link.call(Connection::isClosed)) {
        rollback();
      }
      throw e;
    }
  }

  /** Turns ordinary triggers and foreign keys off until the transaction ends. */
  public void actAsReplica() {
    update("SELECT set_config('session_replication_role', 'replica', true)");
  }

  /** Keeps an open transaction from timing out as idle. */
  public void ping() {
    update("SELECT 1");
  }

  /** Runs statements without parameters, in which a question mark may be an operator. */
  public void execute(String sql) {
    pipeline.flush();
    link.run(
        driver -> {
          try (Statement statement = driver.createStatement()) {
            statement.setEscapeProcessing(false);
            statement.execute(sql);
          }
        });
  }

  /** Runs statements and returns how many rows the first one changed. */
  public long update(String sql, @Nullable Object... parameters) {
    return visit(0, sql, IGNORE, parameters);
  }

  /**
   * Has one statement go with the next one that is run, which then fails if this does. It is never
   * carried into or out of a savepoint.
   */
  public void queue(String sql, @Nullable Object... parameters) {
    queueQuery(sql, IGNORE, parameters);
  }

  /**
   * As {@link #queue}, for a query of a few rows at most. The visitor must not use the connection.
   */
  public void queueQuery(String sql, Visitor visitor, @Nullable Object... parameters) {
    pipeline.add(new Pipeline.Statement(sql, visitor, parameters, false));
  }

  /** Runs whatever has been queued. */
  public void flushWork() {
    if (pipeline.hasWork()) {
      pipeline.flush();
    }
  }

  private void control(String sql, @Nullable Object... parameters) {
    pipeline.add(new Pipeline.Statement(sql, IGNORE, parameters, true));
  }

  public void each(String sql, Visitor visitor, @Nullable Object... parameters) {
    stream(0, sql, visitor, parameters);
  }

  /** As {@link #each}, holding at most {@code fetchSize} rows at a time. */
  public void stream(int fetchSize, String sql, Visitor visitor, @Nullable Object... parameters) {
    if (fetchSize == 0 || !pooled) {
      visit(fetchSize, sql, visitor, parameters);
      return;
    }
    // The driver's own cursor needs a named statement.
    update("DECLARE pawl_rows NO SCROLL CURSOR FOR " + sql, parameters);
    for (long rows = fetchSize; rows == fetchSize; ) {
      rows = visit(0, "FETCH " + fetchSize + " FROM pawl_rows", visitor);
    }
    update("CLOSE pawl_rows");
  }

  private long visit(int fetchSize, String sql, Visitor visitor, @Nullable Object... parameters) {
    if (fetchSize > 0) {
      pipeline.flush();
    }
    queueQuery(sql, visitor, parameters);
    return pipeline.send(fetchSize);
  }

  public <T> List<T> list(String sql, Row<T> reader, @Nullable Object... parameters) {
    List<T> list = new ArrayList<>();
    each(sql, row -> list.add(reader.read(row)), parameters);
    return list;
  }

  public List<String> texts(String sql, @Nullable Object... parameters) {
    return list(sql, row -> row.getString(1), parameters);
  }

  /** Reads an array of text from a row. */
  public static List<String> strings(ResultSet row, int column) throws SQLException {
    return List.of((String[]) row.getArray(column).getArray());
  }

  public long number(String sql, @Nullable Object... parameters) {
    return list(sql, row -> row.getLong(1), parameters).get(0);
  }

  public boolean exists(String query, @Nullable Object... parameters) {
    return number("SELECT EXISTS (" + query + ")::int", parameters) == 1;
  }

  /**
   * Runs a COPY FROM STDIN, and counts its rows. If {@code rows} fails, so does the transaction.
   */
  public long copy(String into, Consumer<CopyWriter> rows) {
    pipeline.flush();
    CopyIn in =
        link.call(
            driver -> driver.getCopyAPI().copyIn("COPY " + into + " FROM STDIN (FORMAT csv)"));
    try {
      CopyWriter copy =
          new CopyWriter(bytes -> link.run(driver -> in.writeToCopy(bytes, 0, bytes.length)));
      rows.accept(copy);
      copy.flush();
      return link.call(driver -> in.endCopy());
    } finally {
      // An open COPY would block every later statement.
      if (in.isActive() && !link.call(Connection::isClosed)) {
        link.run(driver -> in.cancelCopy());
      }
    }
  }

  /**
   * The definition of a column in one of Pawl's own tables. PostgreSQL's default compression is
   * slow.
   */
  public String compressed(String type) {
    if (hasLz4 == null) {
      hasLz4 =
          exists(
              "SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)");
    }
    return hasLz4 && type.matches("text|jsonb?|bytea|xml|.*\\[]")
        ? type + " COMPRESSION lz4"
        : type;
  }

  /** Quotes text for DDL, which cannot bind values. */
  public String literal(String text) {
    return "'" + link.call(driver -> driver.escapeLiteral(text)) + "'";
  }

  public static String literal(Position position) {
    return "decode('" + HexFormat.of().formatHex(position.bytes()) + "', 'hex')";
  }

  /** Drops the connection, from any thread. The server rolls back what was open. */
  @Override
  public void close() {
    link.close();
  }
}
