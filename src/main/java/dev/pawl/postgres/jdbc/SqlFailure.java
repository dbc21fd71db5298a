package dev.pawl.postgres.jdbc;

import dev.pawl.model.TableName;
import dev.pawl.target.TargetException;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** An error from PostgreSQL, sorted by what can be done about it. Any other is a lasting one. */
public final class SqlFailure extends TargetException {
  private static final long serialVersionUID = 1;

  /**
   * Connections, deadlocks, a full disk, too many connections, shutdowns, disk faults, a read-only
   * server, a lock that timed out, and a database that is missing while a restore runs.
   */
  private static final Pattern TRANSIENT =
      Pattern.compile("08...|4000[13]|40P01|53[013]00|57P0[1-5]|58030|25006|25P03|55P03|3D000");

  /** A statement's or transaction's time limit, memory, and a limit on temporary files. */
  private static final Set<String> OF_TOO_MUCH_WORK = Set.of("57014", "25P04", "53200", "53400");

  /** An object that is missing or in use, which someone's DDL can cause for a moment. */
  private static final Set<String> OF_A_RACE = Set.of("42P01", "3F000", "55000", "55006");

  /** Data errors, constraints, and an entry too large for an index or a page. */
  private static final Pattern OF_A_VALUE = Pattern.compile("2[23]...|54000");

  /** Where another row could make a difference: a foreign key, or a unique or excluded value. */
  public static final List<String> BETWEEN_ROWS = List.of("23503", "23001", "23505", "23P01");

  /** The errors whose own words name objects and limits, and never quote a row. */
  private static final Pattern QUOTES_NO_VALUE =
      Pattern.compile(
          "(08|0A|25|26|28|2B|3D|3F|40|53|54|55|57|58)...|42(501|70.|710|80.|883|P0.|P1.)");

  /** Something depends on what a statement would drop or alter. */
  private static final Set<String> OF_DEPENDENTS = Set.of("2BP01", "0A000");

  private final String state;
  private final transient @Nullable ServerErrorMessage server;

  SqlFailure(SQLException cause) {
    super(describe(cause));
    state = Objects.requireNonNullElse(cause.getSQLState(), "");
    server = cause instanceof PSQLException postgres ? postgres.getServerErrorMessage() : null;
  }

  private static String describe(SQLException cause) {
    String state = Objects.requireNonNullElse(cause.getSQLState(), "");
    ServerErrorMessage server =
        cause instanceof PSQLException postgres ? postgres.getServerErrorMessage() : null;
    String suffix = " (SQLSTATE " + state + ")";
    if (server == null) {
      return String.valueOf(cause.getMessage()).replaceAll("jdbc:\\S*", "(the URL)") + suffix;
    }
    boolean raised = "exec_stmt_raise".equals(server.getRoutine());
    if (!raised && QUOTES_NO_VALUE.matcher(state).matches()) {
      boolean namesDependents = OF_DEPENDENTS.contains(state) && server.getDetail() != null;
      return server.getMessage() + (namesDependents ? ": " + server.getDetail() : "") + suffix;
    }
    return describe(raised, state, server.getConstraint(), server.getTable(), server.getColumn());
  }

  /** Names an error without its own words, which may quote a row. */
  public static String describe(
      boolean raised,
      String state,
      @Nullable String constraint,
      @Nullable String table,
      @Nullable String column) {
    return (raised ? "a trigger raised " : "")
        + "SQLSTATE "
        + state
        + (constraint == null ? "" : ", constraint " + constraint)
        + (table == null ? "" : ", table " + table)
        + (column == null ? "" : ", column " + column);
  }

  public String state() {
    return state;
  }

  @Override
  public Kind kind() {
    if (TRANSIENT.matcher(state).matches()) {
      return Kind.TRANSIENT;
    }
    if (OF_TOO_MUCH_WORK.contains(state)) {
      return Kind.TOO_MUCH_WORK;
    }
    return OF_A_RACE.contains(state) ? Kind.RACE : Kind.LASTING;
  }

  public boolean isTransient() {
    return kind() == Kind.TRANSIENT;
  }

  public boolean isLasting() {
    return kind() == Kind.LASTING;
  }

  public boolean isObjectInUse() {
    return state.equals("55006");
  }

  /** A deadlock counts too. */
  @Override
  public boolean isLockTimeout() {
    return state.equals("55P03") || state.equals("40P01");
  }

  /** Whether the server itself answered, as opposed to the driver giving up. */
  boolean isFromServer() {
    return server != null;
  }

  public boolean isAboutValue() {
    return OF_A_VALUE.matcher(state).matches();
  }

  public boolean isAboutSize() {
    return state.equals("54000");
  }

  /** Whether a row is too wide for a page, as opposed to an entry for an index. */
  public boolean isAboutPageSize() {
    return server != null && "RelationGetBufferForTuple".equals(server.getRoutine());
  }

  public boolean isBetweenRows() {
    return BETWEEN_ROWS.contains(state);
  }

  /** Whether this is a duplicate in a table's primary key, under the name PostgreSQL gives one. */
  public boolean isDuplicateKeyIn(String table) {
    return state.equals("23505")
        && server != null
        && table.equals(server.getTable())
        && String.valueOf(server.getConstraint()).matches(".*_pkey\\d*");
  }

  /** The partitioned table that has no partition for a row, if that is the failure. */
  public Optional<TableName> tableWithoutPartition() {
    return server != null
            && "ExecFindPartition".equals(server.getRoutine())
            && server.getSchema() != null
            && server.getTable() != null
        ? Optional.of(new TableName(server.getSchema(), server.getTable()))
        : Optional.empty();
  }
}
