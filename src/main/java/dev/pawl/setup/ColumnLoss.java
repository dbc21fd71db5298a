package dev.pawl.setup;

import dev.pawl.postgres.jdbc.Db;
import java.util.List;

/**
 * A column whose values the wire does not carry whole. {@code omitted} is whether Debezium is told
 * to leave it out.
 */
record ColumnLoss(CatalogTable table, String column, String what, boolean omitted) {
  private static final String GENERATED =
      "it is generated, so its changes are not sent. A mirror computes it, and a view lacks it.";

  /** PostgreSQL 18 can publish a stored generated column. */
  private static final String FIND =
      """
      SELECT * FROM (SELECT attname, CASE
        WHEN attgenerated = 'v' OR (attgenerated = 's' AND current_setting('server_version_num')::int < 180000) THEN ?
        WHEN base.typname = '_interval' THEN 'Debezium leaves out an array of intervals.'
        WHEN base.typname = 'name' THEN 'a name is null in every change, and has its value in snapshots only.'
        WHEN attndims > 1 THEN 'the elements of an array of several dimensions arrive as null.'
        WHEN base.typname IN ('timetz', '_timetz') THEN 'the time is moved to UTC, and loses its zone.'
        WHEN base.typname = 'varbit' THEN 'a bit string loses its leading zeros.'
        WHEN base.typname = 'xml' THEN 'a document loses its XML declaration.'
        WHEN base.typname = '_numeric' THEN 'an array that has a NaN arrives as null.'
        WHEN element.typtype = 'e' THEN 'an array that has a NULL arrives as null.'
        WHEN base.typname = 'interval' AND current_setting('server_version_num')::int >= 170000 THEN 'an infinite interval arrives as zero.'
        WHEN EXISTS (SELECT FROM pg_attribute b WHERE b.attrelid = a.attrelid AND b.attname <> a.attname AND lower(b.attname) = lower(a.attname))
          THEN 'another column has this name in another case, which stops Debezium. Rename one.' END AS what,
        EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey)), attnum
      FROM pg_attribute a JOIN pg_type declared ON declared.oid = atttypid JOIN pg_type base ON base.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
      LEFT JOIN pg_type element ON element.oid = base.typelem
      WHERE attrelid = (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ? AND relname = ?) AND attnum > 0 AND NOT attisdropped) AS found
      WHERE what IS NOT NULL ORDER BY attnum
      """;

  static List<ColumnLoss> in(Db source, List<CatalogTable> tables) {
    return tables.stream()
        .flatMap(
            table ->
                source
                    .list(
                        FIND,
                        row ->
                            new ColumnLoss(
                                table,
                                row.getString(1),
                                row.getString(2),
                                row.getString(2).equals(GENERATED) && !row.getBoolean(3)),
                        GENERATED,
                        table.name().schema(),
                        table.name().table())
                    .stream())
        .toList();
  }

  @Override
  public String toString() {
    return table.name() + "." + column + ": " + what;
  }
}
