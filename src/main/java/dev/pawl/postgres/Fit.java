package dev.pawl.postgres;

import dev.pawl.core.Code;
import dev.pawl.core.ColumnType;
import dev.pawl.core.Stop;
import dev.pawl.postgres.Table.Column;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A check that a column holds a value exactly. PostgreSQL's casts round and cut without a word.
 *
 * @param loses a condition on the text {@code x}
 */
record Fit(Column column, String loses) {
  /** The check for values of a natural type, or of none, if the column can lose any part of one. */
  static Optional<Fit> of(Column column, @Nullable ColumnType natural) {
    ColumnType type = column.type();
    String stored = "x::" + type;
    List<String> losses = new ArrayList<>();
    boolean limits =
        type.isNumber() || type.isTemporal() || type.isText() || type.base().startsWith("bit");
    if (limits && !type.equals(type.unlimited())) {
      losses.add(stored + "::" + type.unlimited() + " <> x::" + type.unlimited());
    }
    if (type.base().equals("name")) {
      losses.add(stored + "::" + type.like("text") + " <> x::" + type.like("text"));
    }
    if (natural != null && natural.array() == type.array() && !natural.base().equals(type.base())) {
      ColumnType numeric = type.like("numeric");
      if (type.base().equals("money") && natural.isNumber()) {
        losses.add(stored + "::" + numeric + " <> x::" + numeric);
      } else if (type.isFloat()
          && (natural.isNumber() || natural.isText())
          && !natural.base().equals("real")) {
        losses.add(stored + "::text::" + numeric + " <> x::" + numeric);
      } else if (type.isTemporal() && natural.isTemporal()) {
        losses.add(stored + "::text::" + natural + " <> x::" + natural);
      } else if (natural.isText()
          && (type.base().equals("date") || type.base().equals("timestamp without time zone"))) {
        ColumnType instant = type.like("timestamptz");
        losses.add(stored + "::" + instant + " <> x::" + instant);
      }
    }
    return losses.isEmpty()
        ? Optional.empty()
        : Optional.of(new Fit(column, String.join(" OR ", losses)));
  }

  /** The check that finds which column a failed cast was about. */
  static Fit validity(Db db, Column column) {
    return new Fit(column, "NOT pg_input_is_valid(x, " + db.literal(column.type().name()) + ")");
  }

  void check(Db db, Table table, @Nullable String[] values) {
    if (db.exists("SELECT FROM unnest(?::text[]) AS x WHERE " + loses, (Object) values)) {
      throw refusal(table, column, "does not fit its type " + column.type());
    }
  }

  static Stop refusal(Table table, Column column, String why) {
    return new Stop(
        Code.UNSTORABLE_VALUE,
        "the value for column " + column.name() + " of " + table.name + " " + why,
        "widen the column and restart the task, or mend the row at the source and skip this record or set errors.tolerance=all");
  }
}
