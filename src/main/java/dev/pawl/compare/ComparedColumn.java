package dev.pawl.compare;

import dev.pawl.catalog.Column;
import dev.pawl.model.ColumnType;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.LosslessCastCheck;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A column of the target, with its name and type at the source. The methods take the SQL for a
 * value.
 */
public record ComparedColumn(Column column, String sourceName, ColumnType sourceType) {
  /**
   * A source's value as the text that the column takes. Debezium changes the form of a few types on
   * the way.
   */
  String text(String sql) {
    ColumnType target = column.type();
    if (sourceType.base().equals("money") && !target.base().equals("money")) {
      return sql + "::" + sourceType.like("numeric") + "::text";
    }
    if (sourceType.isExtension("hstore") && !sourceType.array() && target.isJson()) {
      return sql + "::json::text";
    }
    if (sourceType.base().equals("time with time zone") && !sourceType.array()) {
      return "(" + sql + " AT TIME ZONE 'UTC')::text";
    }
    if (sourceType.name().equals("real") && target.name().equals("double precision")) {
      return sql + "::float8::text";
    }
    if (target.name().equals("bytea") && !sourceType.name().equals("bytea")) {
      return sourceType.isSpatial()
          ? sql + "::bytea::text"
          : "convert_to(" + output(sql) + ", 'UTF8')::text";
    }
    return output(sql);
  }

  /** A cast would take the padding off a char(n), and add a mask to an inet. */
  private static String output(String sql) {
    return "CASE WHEN num_nulls(" + sql + ") = 0 THEN format('%s', " + sql + ") END";
  }

  /**
   * A source's value in a form that prints as {@link #hashedInTarget} does if the two are equal.
   * One that prints otherwise only costs a closer look.
   */
  String hashedAtSource(String sql) {
    if (mayDifferInZeros()) {
      return "trim_scale(" + sql + "::numeric)";
    }
    if (column.type().base().equals("jsonb")
        && (sourceType.base().equals("json") || sourceType.isExtension("hstore"))) {
      return sql + "::" + column.type();
    }
    return text(sql).equals(output(sql)) ? sql : text(sql);
  }

  String hashedInTarget(String sql) {
    return mayDifferInZeros() ? "trim_scale(" + sql + ")" : sql;
  }

  /** The wire drops an unconstrained numeric's trailing zeros. */
  private boolean mayDifferInZeros() {
    ColumnType target = column.type();
    return target.base().equals("numeric")
        && !target.array()
        && !sourceType.array()
        && (sourceType.isInteger()
            || sourceType.base().equals("numeric")
            || sourceType.base().equals("money"))
        && (target.modifiers().isEmpty() || !target.equals(sourceType));
  }

  boolean isInteger() {
    return column.type().isInteger() && sourceType.isInteger() && !sourceType.array();
  }

  /** The condition that the column cannot hold a source's text exactly. */
  String isUnfit(Db db, String text) {
    if (column.type().equals(sourceType)) {
      return "false";
    }
    return Stream.concat(
            Stream.of(LosslessCastCheck.validity(db, column)),
            LosslessCastCheck.of(column, sourceType).stream())
        .map(
            fit ->
                "WHEN (SELECT %s FROM (SELECT %s) AS sent(x)) THEN true"
                    .formatted(fit.loses(), text))
        .collect(Collectors.joining(" ", "CASE ", " ELSE false END"));
  }

  /**
   * A source's text and the column's own value are equal exactly if these two are. A value that
   * would be rounded is not.
   */
  String comparableSent(Db db, String text) {
    return "CASE WHEN %s THEN %s || ' (does not fit)' ELSE %s END COLLATE \"C\""
        .formatted(isUnfit(db, text), text, comparableStored(text + "::" + column.type()));
  }

  String comparableStored(String sql) {
    String value = sql + "::" + column.type();
    if (column.type().base().equals("numeric")) {
      value =
          column.type().array()
              ? "regexp_replace(" + value + "::text, '(\\.\\d*[1-9])0+\\M|\\.0+\\M', '\\1', 'g')"
              : "trim_scale(" + value + ")";
    }
    return "(" + value + "::text COLLATE \"C\")";
  }
}
