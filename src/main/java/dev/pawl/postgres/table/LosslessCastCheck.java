package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import dev.pawl.model.ColumnType;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.schema.RowMapping;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A check that a column holds a value exactly. PostgreSQL's casts round and cut without a word.
 *
 * @param loses a condition on the text {@code x}
 */
public record LosslessCastCheck(Column column, String loses) {
  /** The check for values of a natural type, or of none, if the column can lose any part of one. */
  public static Optional<LosslessCastCheck> of(Column column, @Nullable ColumnType natural) {
    ColumnType type = column.type();
    String stored = "x::" + type;
    List<String> losses = new ArrayList<>();
    boolean limits = type.isNumber() || type.isTemporal() || type.isText() || type.isBits();
    if (limits && !type.equals(type.unlimited())) {
      losses.add(stored + "::" + type.unlimited() + " <> x::" + type.unlimited());
    }
    if (type.base().equals("name")
        || type.base().equals("\"char\"")
        || column.attribute().roundsFields()) {
      losses.add(stored + "::" + type.like("text") + " <> x::" + type.like("text"));
    }
    // A value without a schema has nothing but its text to go by.
    ColumnType sent = natural != null ? natural : type.like("text");
    if (sent.array() == type.array() && !sent.base().equals(type.base())) {
      conversionLoss(type, sent, stored).ifPresent(losses::add);
    }
    return losses.isEmpty()
        ? Optional.empty()
        : Optional.of(new LosslessCastCheck(column, String.join(" OR ", losses)));
  }

  private static Optional<String> conversionLoss(ColumnType type, ColumnType sent, String stored) {
    ColumnType numeric = type.like("numeric");
    if (type.base().equals("money") && sent.isNumber()) {
      return Optional.of(stored + "::" + numeric + " <> x::" + numeric);
    }
    if (type.base().equals("money") && sent.isText()) {
      // Text may have a currency sign, and is then no numeric.
      return Optional.of(
          "CASE WHEN pg_input_is_valid(x, '%1$s') THEN %2$s::%1$s <> x::%1$s END"
              .formatted(numeric, stored));
    }
    if (type.isFloat() && (sent.isNumber() || sent.isText()) && !sent.base().equals("real")) {
      return Optional.of(stored + "::text::" + numeric + " <> x::" + numeric);
    }
    if (type.isTemporal() && sent.isTemporal()) {
      return Optional.of(stored + "::text::" + sent + " <> x::" + sent);
    }
    ColumnType instant = type.like("timestamptz");
    if (sent.isText()
        && (type.base().equals("date") || type.base().equals("timestamp without time zone"))) {
      return Optional.of(stored + "::" + instant + " <> x::" + instant);
    }
    if (sent.isText() && type.isTimeOfDay()) {
      // A time of day reads a whole timestamp, or a zone, and drops what it has no room for.
      String zoned = type.like("timetz").name();
      return Optional.of("x ~ '\\d-\\d+-\\d' OR %1$s::%2$s <> x::%2$s".formatted(stored, zoned));
    }
    return Optional.empty();
  }

  /** The checks of the columns that get values of another type than their own. */
  static List<LosslessCastCheck> ofAll(Set<RowMapping.Cast> casts) {
    return casts.stream()
        .flatMap(cast -> of(cast.column(), cast.sent()).stream())
        .distinct()
        .sorted(Comparator.comparingInt(check -> check.column().index()))
        .toList();
  }

  /** Queues those checks. */
  public static void checkAll(
      Db db, Table table, Set<RowMapping.Cast> casts, Function<Column, @Nullable String[]> values) {
    ofAll(casts).forEach(check -> check.queue(db, table, values.apply(check.column())));
  }

  /** The check that finds which column a failed cast was about. */
  public static LosslessCastCheck validity(Db db, Column column) {
    return new LosslessCastCheck(
        column, "NOT pg_input_is_valid(x, " + db.literal(column.type().name()) + ")");
  }

  /** Queues the check, which throws a {@link StopException} if any of the values fails it. */
  public void queue(Db db, Table table, @Nullable String[] values) {
    db.queueQuery(
        failing() + " LIMIT 1", row -> StopException.raise(refusal(table)), (Object) values);
  }

  /** The query for the places, from 0, of the values in an array that fail the check. */
  String failing() {
    return "SELECT n - 1 FROM unnest(?::text[]) WITH ORDINALITY AS t(x, n) WHERE " + loses;
  }

  Stop refusal(Table table) {
    return RowMapping.unstorable(table.name, column, "does not fit its type " + column.type());
  }
}
