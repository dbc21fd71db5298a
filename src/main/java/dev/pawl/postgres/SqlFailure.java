package dev.pawl.postgres;

import dev.pawl.core.Code;
import dev.pawl.core.Stop;
import java.net.SocketTimeoutException;
import java.sql.SQLException;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** An error from PostgreSQL, sorted by what can be done about it. */
public final class SqlFailure extends RuntimeException {
  private static final long serialVersionUID = 1;

  /**
   * Connections, deadlocks, resources, shutdowns, disk faults, a read-only server, a lock that
   * timed out, and a database or table that is missing while a restore runs.
   */
  private static final Pattern PASSING =
      Pattern.compile("(08|40|53|57|58)...|25006|25P03|55P03|55000|3D000|3F000|42P01");

  /** Data errors, constraints, and an entry too large for an index. */
  private static final Pattern OF_A_VALUE = Pattern.compile("2[23]...|54000");

  /** Something depends on what a statement would drop or alter. */
  private static final Set<String> OF_DEPENDENTS = Set.of("2BP01", "0A000");

  private final String state;
  private final transient @Nullable ServerErrorMessage server;
  private final boolean timedOut;

  SqlFailure(SQLException cause) {
    super(describe(cause));
    state = Objects.requireNonNullElse(cause.getSQLState(), "");
    server = cause instanceof PSQLException postgres ? postgres.getServerErrorMessage() : null;
    timedOut = cause.getCause() instanceof SocketTimeoutException;
  }

  /** The server's own words can quote a row, when they are about a value or come from a trigger. */
  private static String describe(SQLException cause) {
    String state = Objects.requireNonNullElse(cause.getSQLState(), "");
    ServerErrorMessage server =
        cause instanceof PSQLException postgres ? postgres.getServerErrorMessage() : null;
    if (server == null) {
      return String.valueOf(cause.getMessage()).replaceAll("jdbc:\\S*", "(the URL)")
          + " (SQLSTATE "
          + state
          + ")";
    }
    boolean raised = "exec_stmt_raise".equals(server.getRoutine());
    if (!raised && !OF_A_VALUE.matcher(state).matches()) {

      return server.getMessage()
          + (OF_DEPENDENTS.contains(state) && server.getDetail() != null
              ? ": " + server.getDetail()
              : "")
          + " (SQLSTATE "
          + state
          + ")";
    }
    return (raised ? "a trigger raised " : "")
        + "SQLSTATE "
        + state
        + (server.getConstraint() == null ? "" : ", constraint " + server.getConstraint())
        + (server.getTable() == null ? "" : ", table " + server.getTable())
        + (server.getColumn() == null ? "" : ", column " + server.getColumn());
  }

  public String state() {
    return state;
  }

  /** Whether the same work can succeed later. */
  public boolean isPassing() {
    return PASSING.matcher(state).matches();
  }

  public boolean timedOut() {
    return timedOut;
  }

  boolean isAboutValue() {
    return OF_A_VALUE.matcher(state).matches();
  }

  boolean isAboutDependents() {
    return OF_DEPENDENTS.contains(state);
  }

  /** Whether another row could make a difference: a foreign key, or a unique or excluded value. */
  boolean isBetweenRows() {
    return Set.of("23503", "23001", "23505", "23P01").contains(state);
  }

  /** Whether this is a duplicate in a table's primary key, under the name PostgreSQL gives one. */
  boolean isDuplicateKeyIn(String table) {
    return state.equals("23505")
        && server != null
        && table.equals(server.getTable())
        && String.valueOf(server.getConstraint()).matches(".*_pkey\\d*");
  }

  /** For a failure that neither waiting nor another record can mend. */
  public Stop asStop() {
    return new Stop(
        Code.INVALID_TARGET_KEY_OR_STATE,
        "PostgreSQL refused: " + getMessage(),
        "mend the target or the role's rights, then restart the task");
  }
}
