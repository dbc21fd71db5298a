package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.ColumnType;
import dev.pawl.postgres.Table.Column;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** The statements that change a table's columns, in each of its relations at once. */
final class Ddl {
  private final Db db;
  private final Table table;
  private boolean viewIsStale;

  Ddl(Db db, Table table) {
    this.db = db;
    this.table = table;
  }

  /** The room left on each page lets most updates stay there and leave the index alone. */
  void createVersions(Map<String, ColumnType> columns) {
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
  void lockAsReadersDo() {
    if (!table.state.mirror && table.named != null) {
      db.update("LOCK TABLE " + table.sql(""));
    }
  }

  void add(String column, ColumnType type, @Nullable String fill) {
    add(table.dataSql(), column, type, fill, table.state.mirror ? null : "_pawl_deleted");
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
    add(table.sql(Names.HISTORY), column, type, fill, "_pawl_op = 'D'");
  }

  /**
   * A default fills the old rows without rewriting them. Only the deleted ones must not have it.
   */
  private void add(
      String relation,
      String column,
      ColumnType type,
      @Nullable String fill,
      @Nullable String deleted) {
    String name = Names.quote(column);
    String initial = fill == null ? "" : " DEFAULT " + db.literal(fill);
    db.update("ALTER TABLE %s ADD COLUMN %s %s%s".formatted(relation, name, type, initial));
    if (fill != null) {
      db.update("ALTER TABLE " + relation + " ALTER COLUMN " + name + " DROP DEFAULT");
      if (deleted != null) {
        db.update("UPDATE " + relation + " SET " + name + " = NULL WHERE " + deleted);
      }
    }
  }

  /** Renames a column wherever the user has not done so already. */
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
  }

  private void renameIn(String suffix, String from, String to) {
    db.update(
        "ALTER TABLE %s RENAME COLUMN %s TO %s"
            .formatted(table.sql(suffix), Names.quote(from), Names.quote(to)));
  }

  /** Returns what must run once the view is back. */
  List<String> retype(Map<String, ColumnType> columns) {
    List<String> restore = columns.isEmpty() && !viewIsStale ? List.of() : View.drop(db, table);
    columns.forEach((column, type) -> retype(Names.VERSIONS, column, type));
    return restore;
  }

  private void retype(String suffix, String column, ColumnType type) {
    db.update(
        "ALTER TABLE %1$s ALTER COLUMN %2$s TYPE %3$s USING %2$s::%3$s"
            .formatted(table.sql(suffix), Names.quote(column), type));
  }

  /** Whether the relations that follow from the table's columns do so. */
  boolean isAligned() {
    return countsNulls()
        && (table.state.mirror ? follows(table.versions, table.key) : View.isCurrent(table))
        && (table.history == null || follows(table.history, table.columns));
  }

  /** Brings those relations in line, after a change of shape or a user's own DDL. */
  void align() {
    if (!countsNulls()) {
      db.update("ALTER TABLE " + table.sql(Names.VERSIONS) + " ADD COLUMN _pawl_nulls smallint");
    }
    if (table.state.mirror) {
      follow(requireNonNull(table.versions), Names.VERSIONS, table.key);
    } else if (!View.isCurrent(table)) {
      View.create(db, table);
    }
    if (table.history != null) {
      Relation history = table.history;
      if (follows(history, table.key)) {
        follow(history, Names.HISTORY, table.columns);
      } else {
        History.withoutIndex(db, table, () -> follow(history, Names.HISTORY, table.columns));
      }
      History.createFunction(db, table);
    }
  }

  /** The column is optional in format 1. */
  private boolean countsNulls() {
    return table.versions != null && table.versions.typeOf("_pawl_nulls") != null;
  }

  private boolean follows(@Nullable Relation relation, List<Column> columns) {
    return relation != null
        && columns.stream().allMatch(column -> holds(relation.typeOf(column.name()), column));
  }

  /**
   * History can be wider than its table, which a user can narrow and a rebuild takes back in time.
   */
  private boolean holds(@Nullable ColumnType stored, Column column) {
    ColumnType wanted = column.type();
    // Text has room for any key, but cannot be compared with it.
    if (stored == null
        || (column.key() && stored.isText() && !wanted.isText() && !table.state.historyKept)) {
      return false;
    }
    return stored.equals(wanted)
        || stored.equals(wanted.unlimited())
        || stored.equals(wanted.widenedTo(stored));
  }

  private void follow(Relation relation, String suffix, List<Column> columns) {
    for (Column column : columns) {
      ColumnType stored = relation.typeOf(column.name());
      if (stored == null) {
        add(table.sql(suffix), column.name(), column.type(), null, null);
      } else if (!holds(stored, column)) {
        // Without a length, a value that no longer fits is kept and not cut.
        retype(
            suffix,
            column.name(),
            suffix.equals(Names.HISTORY) ? column.type().unlimited() : column.type());
      }
    }
  }
}
