package dev.pawl.compare;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.source.ReadPoint;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * The rows of a source table without a key, copied into a temporary table of the target's open
 * transaction.
 */
public record KeylessStage(TargetRows target, ReadPoint point, long rows) {
  /** Takes a way to read the rows. */
  public static KeylessStage fill(
      TargetRows target, Function<Consumer<RowReader.Row>, ReadPoint> read) {
    Db db = target.db();
    db.update(
        "CREATE TEMP TABLE pawl_stage (_pawl_sources integer[], %s) ON COMMIT DROP"
            .formatted(
                Identifiers.join(target.columns(), column -> column.column().staged() + " text")));
    List<ReadPoint> point = new ArrayList<>();
    long rows =
        db.copy(
            "pg_temp.pawl_stage",
            copy ->
                point.add(
                    read.apply(
                        row -> {
                          copy.add(VersionColumn.sourcesText(row.sources()));
                          Stream.of(row.values()).forEach(copy::add);
                          copy.endRow();
                        })));
    db.update("SET LOCAL default_statistics_target = 1; ANALYZE pg_temp.pawl_stage");
    return new KeylessStage(target, point.get(0), rows);
  }

  /** The SQL for a staged row's {@link TargetRows#content}. */
  String content() {
    return "(ROW("
        + Identifiers.join(
            target.columns(),
            column -> column.comparableSent(target.db(), column.column().staged()))
        + ")::text COLLATE \"C\")";
  }

  /** A column that cannot hold one of the staged values, if there is any. */
  public Optional<Column> unfitColumn() {
    return target.columns().stream()
        .filter(
            column ->
                target
                    .db()
                    .exists(
                        "SELECT FROM pg_temp.pawl_stage WHERE "
                            + column.isUnfit(target.db(), column.column().staged())))
        .map(ComparedColumn::column)
        .findFirst();
  }

  /** The rows in the table's own columns, with `_pawl_content` and `_pawl_sources`. */
  public String typed() {
    return "(SELECT %s AS _pawl_content, _pawl_sources, %s FROM pg_temp.pawl_stage)"
        .formatted(
            content(),
            Identifiers.join(
                target.table().columns,
                column -> valueOf(column) + "::" + column.type() + " AS " + column.sql()));
  }

  private String valueOf(Column column) {
    String ofShard = target.shard().get(column);
    return ofShard != null
        ? target.db().literal(ofShard)
        : target.written().contains(column) ? column.staged() : "NULL";
  }
}
