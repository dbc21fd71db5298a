package dev.pawl.postgres.ddl;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Attribute;
import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.ColumnType;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.keyless.Ledger;
import dev.pawl.postgres.meta.RepairTable;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.Relation;
import dev.pawl.postgres.table.SourceScope;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.postgres.table.VersionsStorage;
import dev.pawl.schema.TableState;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The statements that change a table's columns, in each of its relations at once. */
public final class TableDdl {
  private static final Pattern QUOTED_OR_SPACE = Pattern.compile("('[^']*'|\"[^\"]*\")|\\s+");

  private final Db db;
  private final Table table;
  private boolean locked;
  private boolean viewIsStale;
  private boolean periodsAreStale;

  public TableDdl(Db db, Table table) {
    this.db = db;
    this.table = table;
  }

  Table table() {
    return table;
  }

  /** Goes on with the table as it is after the statements so far. */
  public TableDdl reloaded(Table changed) {
    TableDdl next = new TableDdl(db, changed);
    next.viewIsStale = viewIsStale;
    next.periodsAreStale = periodsAreStale;
    return next;
  }

  void createVersions(Map<String, String> ofSource, List<String> key) {
    Map<String, String> columns = new LinkedHashMap<>(ofSource);
    boolean lacksKey = key.contains(TableState.ROW_ID);
    if (lacksKey) {
      columns.put(TableState.ROW_ID, "bytea");
    }
    // The free space lets most updates stay on their page, where they touch no index.
    db.update(
        "CREATE TABLE %s (%s, %s, PRIMARY KEY (%s)) WITH (fillfactor = 83)"
            .formatted(
                table.sql(Identifiers.VERSIONS),
                Identifiers.join(
                    columns.keySet(),
                    name ->
                        Identifiers.quote(name)
                            + " "
                            + db.compressed(requireNonNull(columns.get(name)))),
                Identifiers.join(List.of(VersionColumn.values()), VersionColumn::definition),
                Identifiers.join(key, Identifiers::quote)));
    if (lacksKey) {
      Ledger.create(db, table);
    }
    // Any view that is there already is a placeholder.
    viewIsStale = true;
  }

  /**
   * Takes a table of format 1 to format 2, which rewrites no row. Its view refuses writes from then
   * on, unless the user has given that to another owner.
   */
  public void migrate() {
    List<VersionColumn> missing = missingVersionColumns();
    if (missing.isEmpty()) {
      return;
    }
    run(
        "ALTER TABLE "
            + table.sql(Identifiers.VERSIONS)
            + " "
            + Identifiers.join(missing, column -> "ADD " + column.definition()));
    if (table.storage instanceof VersionsStorage
        && LiveView.isCurrent(table)
        && db.exists(
            "SELECT FROM pg_class WHERE oid = ?::oid AND pg_has_role(relowner, 'USAGE')",
            requireNonNull(table.named).oid())) {
      LiveView.replacement(db, table).forEach(this::run);
    }
    if (follows(table.history, table.columns)) {
      PeriodsView.replacement(db, table, false).forEach(this::run);
    }
  }

  private List<VersionColumn> missingVersionColumns() {
    return table.versions == null
        ? List.of()
        : Stream.of(VersionColumn.values()).filter(column -> !column.isIn(table)).toList();
  }

  /** A reader locks the view and then the table beneath. The other order would deadlock with it. */
  private void run(String sql) {
    List<String> read = new ArrayList<>();
    if (!locked && table.named != null) {
      read.add(table.sql(""));
    }
    if (!locked && PeriodsView.isOwn(table.periods)) {
      read.add(table.sql(Identifiers.PERIODS));
    }
    if (!locked && table.history != null) {
      read.add(table.sql(Identifiers.HISTORY));
    }
    locked = true;
    try {
      db.alter(read.isEmpty() ? sql : "LOCK TABLE " + String.join(", ", read) + "; " + sql);
    } catch (Db.LockedOut e) {
      throw new StopException(lockedOut());
    }
  }

  private Stop lockedOut() {
    List<String> holders =
        db.texts(
            """
            SELECT DISTINCT format('process %s (role %s, application %s)', pid, usename, coalesce(nullif(application_name, ''), 'unnamed'))
            FROM pg_locks JOIN pg_stat_activity USING (pid)
            WHERE granted AND pid <> pg_backend_pid() AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
              AND relation IN (SELECT to_regclass(unnest(?::text[]))) AND coalesce(xact_start < now() - interval '50 ms', true) ORDER BY 1
            """,
            (Object)
                Stream.of("", Identifiers.VERSIONS, Identifiers.HISTORY)
                    .map(table::sql)
                    .toArray(String[]::new));
    return Stop.invalidTarget(
            "a change to the columns of %s needs a lock that %s holds (SQLSTATE 55P03)"
                .formatted(
                    table.name, holders.isEmpty() ? "a reader" : String.join(" and ", holders)),
            "let that transaction end, or end it with pg_terminate_backend")
        .awaiting(Stop.Awaits.A_LOCK);
  }

  /** Runs statements that drop the user's views and make them again. */
  private void carry(List<String> statements) {
    for (String statement : statements) {
      try {
        run(statement);
      } catch (SqlFailure e) {
        if (e.isTransient() || e.isAboutValue()) {
          throw e;
        }
        throw new StopException(
            new Stop(
                StopCode.INCOMPATIBLE_COLUMN_TYPE,
                "the views on %s cannot be carried through a change of its columns: `%s` failed with %s"
                    .formatted(
                        table.name, statement.replaceFirst("(?s) (AS|IS) .*", ""), e.getMessage()),
                "make Pawl's role a member of that object's owner; or drop the object, restart the task, and create it again"));
      }
    }
  }

  public void add(String column, ColumnType type, @Nullable String fill) {
    boolean hasView = table.storage instanceof VersionsStorage;
    String valueless = table.state.lacksKey() ? "_pawl_standing = 'void'" : "_pawl_deleted";
    if (hasView || fill == null || lacks(table.named, column)) {
      add(table.storage.sql(), column, type.name(), fill, hasView ? valueless : null);
    } else {
      db.update(
          "UPDATE %1$s SET %2$s = %3$s WHERE %2$s IS NULL"
              .formatted(table.storage.sql(), Identifiers.quote(column), db.literal(fill)));
    }
    if (!hasView && table.state.lacksKey() && lacks(table.versions, column)) {
      add(table.sql(Identifiers.VERSIONS), column, type.name(), fill, valueless);
    }
    if (lacks(table.pending, column)) {
      add(table.sql(Identifiers.PENDING), column, type.name(), fill, null);
    }
    // A name that the view or history has already is that of a column which the user set aside.
    viewIsStale |= hasView && table.named != null && table.named.typeOf(column) != null;
    if (table.history == null) {
      return;
    }
    if (table.history.typeOf(column) != null) {
      if (table.state.historyKept() && !table.state.aliasesByColumn().containsKey(column)) {
        return;
      }
      renameIn(
          Identifiers.HISTORY,
          column,
          Identifiers.fit(column, "_" + table.history.columns().size()));
      periodsAreStale = true;
    }
    add(table.sql(Identifiers.HISTORY), column, type.name(), fill, "_pawl_op = 'D'");
  }

  private static boolean lacks(@Nullable Relation relation, String column) {
    return relation != null && relation.typeOf(column) == null;
  }

  /** Gives one shard's rows a value in a column that they have none in. */
  void fill(String column, String value, int source) {
    String shard = Identifiers.join(table.state.shardColumns(), Identifiers::quote);
    BiConsumer<String, String> fill =
        (suffix, condition) ->
            db.update(
                "UPDATE %1$s SET %2$s = %3$s%8$s WHERE %2$s IS NULL AND %4$s AND (%5$s) IN (SELECT %5$s FROM %6$s v WHERE %7$s)"
                    .formatted(
                        table.sql(suffix),
                        Identifiers.quote(column),
                        db.literal(value),
                        condition,
                        shard,
                        table.sql(Identifiers.VERSIONS),
                        new SourceScope(db, table, source).versions(),
                        suffix.equals(Identifiers.VERSIONS) ? ", _pawl_synced_at = DEFAULT" : ""));
    if (table.state.mirror()) {
      fill.accept("", "true");
    }
    if (!table.state.mirror() || table.state.lacksKey()) {
      fill.accept(
          Identifiers.VERSIONS,
          table.state.lacksKey() ? "_pawl_standing <> 'void'" : "NOT _pawl_deleted");
    }
    if (table.pending != null) {
      fill.accept(Identifiers.PENDING, "NOT _pawl_deleted");
    }
    if (table.history != null) {
      fill.accept(Identifiers.HISTORY, "_pawl_op = 'U'");
    }
  }

  /**
   * A default fills the old rows without rewriting them. Only the deleted ones must not have it.
   */
  private void add(
      String relation,
      String column,
      String type,
      @Nullable String fill,
      @Nullable String deleted) {
    String name = Identifiers.quote(column);
    String initial = fill == null ? "" : " DEFAULT " + db.literal(fill);
    run(
        "ALTER TABLE %s ADD COLUMN %s %s%s"
            .formatted(
                relation,
                name,
                relation.equals(table.sql("")) ? type : db.compressed(type),
                initial));
    if (fill != null) {
      run("ALTER TABLE " + relation + " ALTER COLUMN " + name + " DROP DEFAULT");
      if (deleted != null) {
        db.update("UPDATE " + relation + " SET " + name + " = NULL WHERE " + deleted);
      }
    }
  }

  /** Renames a column wherever the user has not done so already, rows kept as JSON included. */
  public void rename(String from, String to) {
    BiConsumer<@Nullable Relation, String> rename =
        (relation, suffix) -> {
          if (relation != null && relation.typeOf(from) != null && relation.typeOf(to) == null) {
            renameIn(suffix, from, to);
          }
        };
    rename.accept(table.versions, Identifiers.VERSIONS);
    rename.accept(table.named, "");
    rename.accept(table.pending, Identifiers.PENDING);
    rename.accept(table.history, Identifiers.HISTORY);
    RepairTable.rename(db, table.id, from, to);
    String renamed =
        "(SELECT jsonb_object_agg(CASE key WHEN ? THEN ? ELSE key END, value) FROM jsonb_each(%s))";
    db.update(
        "UPDATE pawl.parked SET old_row = %s WHERE table_id = ? AND old_row IS NOT NULL"
            .formatted(renamed.formatted("old_row::jsonb")),
        from,
        to,
        table.id);
    db.update(
        """
        UPDATE %s SET _pawl_displaced = (
          SELECT jsonb_agg(jsonb_set(d.entry, '{row}', %s) ORDER BY d.place) FROM jsonb_array_elements(_pawl_displaced::jsonb) WITH ORDINALITY AS d(entry, place))
        WHERE _pawl_displaced IS NOT NULL
        """
            .formatted(table.sql(Identifiers.VERSIONS), renamed.formatted("d.entry->'row'")),
        from,
        to);
  }

  private void renameIn(String suffix, String from, String to) {
    run(
        "ALTER TABLE %s RENAME COLUMN %s TO %s"
            .formatted(table.sql(suffix), Identifiers.quote(from), Identifiers.quote(to)));
  }

  /** Widens a column of the versions. */
  public void retype(String column, ColumnType type) {
    retype(requireNonNull(table.versions), Identifiers.VERSIONS, column, type, type.name());
  }

  private void retype(
      Relation relation, String suffix, String column, ColumnType type, String definition) {
    ColumnType stored = relation.typeOf(column);
    // A direct cast would round a float to 15 digits.
    String through = stored != null && stored.isFloat() && !type.isFloat() ? "::text" : "";
    carry(
        SavedObjects.usingColumn(db, relation, column)
            .surrounding(
                alterType(
                    table.sql(suffix),
                    column,
                    definition,
                    Identifiers.quote(column) + through + "::" + type)));
  }

  private static String alterType(String relation, String column, String type, String using) {
    return "ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s"
        .formatted(relation, Identifiers.quote(column), type, using);
  }

  /**
   * The statements, on one line, with which a user converts a column and loses no view or grant.
   */
  public String conversionScript(String column, ColumnType type) {
    List<String> statements = new ArrayList<>(List.of("BEGIN"));
    statements.addAll(
        SavedObjects.usingColumn(db, requireNonNull(table.storage.relation()), column)
            .surrounding(alterType(table.storage.sql(), column, type.name(), "...")));
    if (table.history != null && !table.state.key().contains(column)) {
      statements.addAll(
          SavedObjects.usingColumn(db, table.history, column)
              .surrounding(alterType(table.sql(Identifiers.HISTORY), column, type.name(), "...")));
    }
    statements.add("COMMIT");
    return QUOTED_OR_SPACE
        .matcher(String.join("; ", statements))
        .replaceAll(match -> match.group(1) == null ? " " : "$1");
  }

  /** Whether the relations that follow from the table's columns do so. */
  public boolean isAligned() {
    return missingVersionColumns().isEmpty()
        && (table.storage instanceof MirrorStorage
            ? follows(table.versions, table.storage.columnsInVersions())
                && (table.pending == null || follows(table.pending, table.columns))
            : LiveView.isCurrent(table))
        && (table.history == null
            || (follows(table.history, table.columns)
                && PeriodsView.isCurrent(table)
                && HistoryTable.functionReplacement(db, table).isEmpty()));
  }

  /** Brings those relations in line, after a change of shape or a user's own DDL. */
  public void align() {
    migrate();
    if (table.storage instanceof MirrorStorage) {
      follow(
          requireNonNull(table.versions), Identifiers.VERSIONS, table.storage.columnsInVersions());
      if (table.pending != null) {
        follow(table.pending, Identifiers.PENDING, table.columns);
      }
    } else if (viewIsStale || !LiveView.isCurrent(table)) {
      carry(LiveView.replacement(db, table));
    }
    if (table.history != null) {
      Relation history = table.history;
      if (follows(history, table.key)) {
        follow(history, Identifiers.HISTORY, table.columns);
      } else {
        HistoryTable.withoutIndex(
            db, table, () -> follow(history, Identifiers.HISTORY, table.columns));
      }
      carry(HistoryTable.functionReplacement(db, table));
      carry(PeriodsView.replacement(db, table, periodsAreStale));
    }
  }

  private boolean follows(@Nullable Relation relation, List<Column> columns) {
    return relation != null
        && columns.stream()
            .allMatch(column -> holds(relation.columns().get(column.name()), column));
  }

  /**
   * History can be wider than its table, which a user can narrow and a rebuild takes back in time.
   */
  private boolean holds(@Nullable Attribute attribute, Column column) {
    if (attribute == null
        || (column.key()
            && !Objects.equals(attribute.collation(), column.attribute().collation()))) {
      return false;
    }
    ColumnType stored = attribute.type();
    ColumnType wanted = column.type();
    // Text has room for any key, but cannot be compared with it.
    if (column.key() && stored.isText() && !wanted.isText() && !table.state.historyKept()) {
      return false;
    }
    return stored.equals(wanted)
        || stored.equals(wanted.unlimited())
        || stored.equals(wanted.widenedTo(stored));
  }

  private void follow(Relation relation, String suffix, List<Column> columns) {
    for (Column column : columns) {
      Attribute stored = relation.columns().get(column.name());
      if (stored == null) {
        add(table.sql(suffix), column.name(), column.attribute().definition(), null, null);
      } else if (!holds(stored, column)) {
        String collation = column.attribute().collation();
        if (suffix.equals(Identifiers.VERSIONS) && collation != null && column.key()) {
          mergeSpellings();
        }
        // Without a length, a value that no longer fits is kept and not cut.
        ColumnType type =
            suffix.equals(Identifiers.HISTORY) ? column.type().unlimited() : column.type();
        retype(
            relation,
            suffix,
            column.name(),
            type,
            type + (collation == null ? "" : " COLLATE " + collation));
      }
    }
  }

  /** Keeps the newest of the versions whose keys the mirror takes for equal. */
  private void mergeSpellings() {
    db.update(
        """
        DELETE FROM %1$s WHERE ctid IN (SELECT _pawl_tuple FROM (
          SELECT ctid AS _pawl_tuple, row_number() OVER (PARTITION BY %2$s ORDER BY %3$s DESC) AS _pawl_rank FROM %1$s v) AS ranked WHERE _pawl_rank > 1)
        """
            .formatted(
                table.sql(Identifiers.VERSIONS),
                Identifiers.join(
                    table.key, column -> column.sql() + "::" + column.attribute().definition()),
                VersionColumn.HIGHEST));
  }
}
