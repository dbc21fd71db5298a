package dev.pawl.compare;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.keyless.LedgerRepair;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.table.Table;
import dev.pawl.source.ReadPoint;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Compares a table without a key, whose rows differ in how often they are there.
 *
 * <p>The source is summed once. The target is then summed as it would be without the changes that
 * came after that, so writes that go on cannot keep the two apart.
 */
final class KeylessComparison implements Comparison {
  private static final int FETCH_ROWS = 200;

  private final TablePair pair;
  private final Pace pace;
  private final Db db;
  private final int buckets;
  private SourceRows.SumsAt ofSource;
  private Fingerprints.Sums ofTarget;

  KeylessComparison(TablePair pair, Pace pace) {
    this.pair = pair;
    this.pace = pace;
    db = pair.db();
    buckets = db.inTransaction(pair.target()::buckets);
    ofSource = pair.source().sums(buckets, pace);
    ofTarget = sumTarget();
  }

  /** Another database's point says nothing of the records. */
  private @Nullable ReadPoint usable(ReadPoint point) {
    return pair.whyNotOwn() == null && point.isExact() ? point : null;
  }

  private Fingerprints.Sums sumTarget() {
    return db.inTransaction(() -> pair.target().sums(buckets, usable(ofSource.point()), pace));
  }

  @Override
  public boolean mayDiffer() {
    return ofSource.sums().bucketsUnlike(ofTarget).length > 0;
  }

  @Override
  public void lookAgain() {
    if (usable(ofSource.point()) == null
        || db.inTransaction(
            () ->
                LedgerRepair.hasStartedAgainSince(
                    db, Table.load(db, pair.table().name), pair.sources(), ofSource.point()))) {
      ofSource = pair.source().sums(buckets, pace);
    }
    ofTarget = sumTarget();
  }

  @Override
  public long rows() {
    return ofTarget.rows();
  }

  @Override
  public HistoryCounts report(Consumer<Difference> sink) {
    int[] unlike = ofSource.sums().bucketsUnlike(ofTarget);
    long[] counts = new long[2];
    if (unlike.length > 0) {
      db.transact(
          () -> {
            KeylessStage stage =
                KeylessStage.fill(
                    pair.target(), rows -> pair.source().readBuckets(unlike, buckets, rows));
            pace.pause().run();
            db.stream(
                FETCH_ROWS,
                """
            SELECT content, sum(here), sum(there) FROM (SELECT %s, _pawl_weight, 0 FROM %s v WHERE %s AND %s UNION ALL SELECT %s, 0, 1 FROM pg_temp.pawl_stage) AS sides(content, here, there)
            GROUP BY 1 HAVING sum(here) <> sum(there) ORDER BY 1
            """
                    .formatted(
                        pair.target().content("v"),
                        LedgerRepair.rowsAt(pair.table(), usable(stage.point())),
                        pair.target().among(),
                        pair.target().isInBuckets(unlike, buckets),
                        stage.content()),
                row -> {
                  long lacking = row.getLong(3) - row.getLong(2);
                  counts[lacking > 0 ? 0 : 1] += Math.abs(lacking);
                  sink.accept(
                      new Difference(
                          "row",
                          row.getString(1),
                          row.getLong(2) + " in the target, " + row.getLong(3) + " in the source"));
                });
          });
    }
    return new HistoryCounts(counts[0], 0, counts[1]);
  }

  @Override
  public void close() {}
}
