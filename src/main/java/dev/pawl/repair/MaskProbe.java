package dev.pawl.repair;

import dev.pawl.catalog.Column;
import dev.pawl.compare.ComparedColumn;
import dev.pawl.compare.SourceRows;
import dev.pawl.compare.TablePair;
import dev.pawl.model.InputException;
import dev.pawl.postgres.table.Table;
import java.util.List;
import java.util.Objects;

/**
 * Looks for a mask in the values themselves, where the records could not show one: those without a
 * schema, and those that format 1 stored.
 */
final class MaskProbe {
  private static final int SAMPLE = 200;

  /** No column is cut to more characters than this. */
  private static final int MAX_LENGTH = 10_000;

  private MaskProbe() {}

  /**
   * Refuses a table whose longest values in some such column are none of the source's, or the start
   * of one.
   */
  static void requireNoMask(TablePair pair) {
    Table table = pair.table();
    for (ComparedColumn compared : pair.target().columns()) {
      Column column = compared.column();
      boolean mayBeMasked =
          !column.type().array()
              && (compared.sourceType().isText() || compared.sourceType().base().equals("bytea"))
              && pair.sources().stream()
                  .map(number -> table.state.source(number).newest())
                  .filter(Objects::nonNull)
                  .map(shape -> shape.bindingTo(column.name()))
                  .anyMatch(binding -> binding != null && !binding.showsMasks());
      if (mayBeMasked && looksMasked(pair, compared)) {
        throw new InputException(
            "Debezium may mask or truncate column %s, and the records of %s have not shown whether it does. Send them with schemas, or take a snapshot of the table (see docs/guides/snapshot.md)"
                .formatted(column.alias(), table.name));
      }
    }
  }

  private static boolean looksMasked(TablePair pair, ComparedColumn compared) {
    List<String> longest =
        pair.db()
            .inTransaction(
                () ->
                    pair.db()
                        .texts(
                            "SELECT x FROM (SELECT format('%%s', %1$s) AS x FROM %2$s v WHERE %1$s IS NOT NULL) AS stored WHERE length(x) <= ? ORDER BY length(x) DESC LIMIT ?"
                                .formatted(compared.column().sql(), pair.table().storage.sql()),
                            MAX_LENGTH,
                            SAMPLE));
    SourceRows.Likeness likeness = pair.source().likeness(compared, longest);
    return likeness.hasAnyValue() && (!likeness.hasOneOfThem() || likeness.hasOneUncut());
  }
}
