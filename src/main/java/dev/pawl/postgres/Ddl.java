package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Code;
import dev.pawl.core.ColumnType;
import dev.pawl.core.Stop;
import dev.pawl.postgres.Table.Column;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The statements that change a table's columns, in each of its relations at once. */
final class Ddl {
  private static final Pattern QUOTED_OR_SPACE = Pattern.compile("('[^']*'|\"[^\"]*\")|\\s+");

  private final Db db;
  private final Table table;
  private boolean locked;
  private boolean viewIsStale;

  Ddl(Db db, Table table) {
    this.db = db;
    this.table = table;
  }

  /** Goes on with the table as it is after the statements so far. */
  Ddl reloaded(Table changed) {
    Ddl next = new Ddl(db, changed);
    next.viewIsStale = viewIsStale;
    return next;
  }

  /** The room left on each page lets most updates stay there and leave the index alone. */
  void createVersions(Map<String, String> columns) {
    db.update(
        """
        CREATE TABLE %s (%s,
          _pawl_deleted boolean NOT NULL DEFAULT false, _pawl_mark bytea, _pawl_seen bytea, _pawl_tx bigint, _pawl_hash bigint,
          _pawl_time bigint, _pawl_origin bigint, _pawl_offset bigint, _pawl_displaced text, _pawl_nulls smallint,
          PRIMARY KEY (%s)) WITH (fillfactor = 70)
        """
            .formatted(
                table.sql(Names.VERSIONS),
                Names.join(columns.keySet(), name -> Names.quote(name) + " " + columns.get(name)),
                Names.join(table.state.key, Names::quote)));
  }

  /** A reader locks the view and then the table beneath. The other order would deadlock with it. */
  private void run(String sql) {
    List<String> read = new ArrayList<>();
    if (!locked && table.named != null) {
      read.add(table.sql(""));
    }
    if (!locked && table.history != null) {
      read.add(table.sql(Names.HISTORY));
    }
    locked = true;
    try {
      db.alter(read.isEmpty() ? sql : "LOCK TABLE " + String.join(", ", read) + "; " + sql);
    } catch (Db.LockedOut e) {
      throw lockedOut();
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
                Stream.of("", Names.VERSIONS, Names.HISTORY)
                    .map(table::sql)
                    .toArray(String[]::new));
    return Table.unsound(
            "a change to the columns of %s needs a lock that %s holds (SQLSTATE 55P03)"
                .formatted(
                    table.name, holders.isEmpty() ? "a reader" : String.join(" and ", holders)),
            "let that transaction end, or end it with pg_terminate_backend")
        .untilUnlocked();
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
        throw new Stop(
            Code.INCOMPATIBLE_COLUMN_TYPE,
            "the views on %s cannot be carried through a change of its columns: `%s` failed with %s"
                .formatted(
                    table.name, statement.replaceFirst("(?s) (AS|IS) .*", ""), e.getMessage()),
            "make Pawl's role a member of that object's owner; or drop the object, restart the task, and create it again");
      }
    }
  }

  void add(String column, ColumnType type, @Nullable String fill) {
    add(table.dataSql(), column, type.name(), fill, table.state.mirror ? null : "_pawl_deleted");
    // A name that the view or history has already is that of a column which the user set aside.
    viewIsStale |= !table.state.mirror && table.named != null && table.named.typeOf(column) != null;
    if (table.history == null) {
      return;
    }
    if (table.history.typeOf(column) != null) {
      if (table.state.historyKept && !table.state.fieldsByColumn().containsKey(column)) {
        return;
      }
      renameIn(Names.HISTORY, column, Names.fit(column, "_" + table.history.columns().size()));
    }
    add(table.sql(Names.HISTORY), column, type.name(), fill, "_pawl_op = 'D'");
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
    String name = Names.quote(column);
    String initial = fill == null ? "" : " DEFAULT " + db.literal(fill);
    run("ALTER TABLE %s ADD COLUMN %s %s%s".formatted(relation, name, type, initial));
    if (fill != null) {
      run("ALTER TABLE " + relation + " ALTER COLUMN " + name + " DROP DEFAULT");
      if (deleted != null) {
        db.update("UPDATE " + relation + " SET " + name + " = NULL WHERE " + deleted);
      }
    }
  }

  /** Renames a column wherever the user has not done so already, rows kept as JSON included. */
  void rename(String from, String to) {
    BiConsumer<@Nullable Relation, String> rename =
        (relation, suffix) -> {
          if (relation != null && relation.typeOf(from) != null && relation.typeOf(to) == null) {
            renameIn(suffix, from, to);
          }
        };
    rename.accept(table.versions, Names.VERSIONS);
    rename.accept(table.named, "");
    rename.accept(table.history, Names.HISTORY);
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
            .formatted(table.sql(Names.VERSIONS), renamed.formatted("d.entry->'row'")),
        from,
        to);
  }

  private void renameIn(String suffix, String from, String to) {
    run(
        "ALTER TABLE %s RENAME COLUMN %s TO %s"
            .formatted(table.sql(suffix), Names.quote(from), Names.quote(to)));
  }

  /** Widens a column of the versions. */
  void retype(String column, ColumnType type) {
    retype(requireNonNull(table.versions), Names.VERSIONS, column, type, type.name());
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
                    Names.quote(column) + through + "::" + type)));
  }

  private static String alterType(String relation, String column, String type, String using) {
    return "ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s"
        .formatted(relation, Names.quote(column), type, using);
  }

  /**
   * The statements, on one line, with which a user converts a column and loses no view or grant.
   */
  String conversionScript(String column, ColumnType type) {
    List<String> statements = new ArrayList<>(List.of("BEGIN"));
    statements.addAll(
        SavedObjects.usingColumn(
                db, requireNonNull(table.state.mirror ? table.named : table.versions), column)
            .surrounding(alterType(table.dataSql(), column, type.name(), "...")));
    if (table.history != null && !table.state.key.contains(column)) {
      statements.addAll(
          SavedObjects.usingColumn(db, table.history, column)
              .surrounding(alterType(table.sql(Names.HISTORY), column, type.name(), "...")));
    }
    statements.add("COMMIT");
    return QUOTED_OR_SPACE
        .matcher(String.join("; ", statements))
        .replaceAll(match -> match.group(1) == null ? " " : "$1");
  }

  /** Whether the relations that follow from the table's columns do so. */
  boolean isAligned() {
    return (table.state.mirror ? follows(table.versions, table.key) : View.isCurrent(table))
        && (table.history == null
            || (follows(table.history, table.columns)
                && History.functionReplacement(db, table).isEmpty()));
  }

  /** Brings those relations in line, after a change of shape or a user's own DDL. */
  void align() {
    if (table.state.mirror) {
      follow(requireNonNull(table.versions), Names.VERSIONS, table.key);
    } else if (viewIsStale || !View.isCurrent(table)) {
      carry(View.replacement(db, table));
    }
    if (table.history != null) {
      Relation history = table.history;
      if (follows(history, table.key)) {
        follow(history, Names.HISTORY, table.columns);
      } else {
        History.withoutIndex(db, table, () -> follow(history, Names.HISTORY, table.columns));
      }
      carry(History.functionReplacement(db, table));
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
  private boolean holds(Relation.@Nullable Attribute attribute, Column column) {
    if (attribute == null
        || (column.key()
            && !Objects.equals(attribute.collation(), column.attribute().collation()))) {
      return false;
    }
    ColumnType stored = attribute.type();
    ColumnType wanted = column.type();
    // Text has room for any key, but cannot be compared with it.
    if (column.key() && stored.isText() && !wanted.isText() && !table.state.historyKept) {
      return false;
    }
    return stored.equals(wanted)
        || stored.equals(wanted.unlimited())
        || stored.equals(wanted.widenedTo(stored));
  }

  private void follow(Relation relation, String suffix, List<Column> columns) {
    for (Column column : columns) {
      Relation.Attribute stored = relation.columns().get(column.name());
      if (stored == null) {
        add(table.sql(suffix), column.name(), column.attribute().definition(), null, null);
      } else if (!holds(stored, column)) {
        String collation = column.attribute().collation();
        if (suffix.equals(Names.VERSIONS) && collation != null) {
          mergeSpellings();
        }
        // Without a length, a value that no longer fits is kept and not cut.
        ColumnType type = suffix.equals(Names.HISTORY) ? column.type().unlimited() : column.type();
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
          SELECT ctid AS _pawl_tuple, row_number() OVER (PARTITION BY %2$s ORDER BY _pawl_seen DESC) AS _pawl_rank FROM %1$s) AS ranked WHERE _pawl_rank > 1)
        """
            .formatted(
                table.sql(Names.VERSIONS),
                Names.join(
                    table.key, column -> column.sql() + "::" + column.attribute().definition())));
  }
}
