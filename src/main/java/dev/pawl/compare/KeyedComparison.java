package dev.pawl.compare;

import static java.util.Objects.requireNonNull;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.target.WriteConflictException;
import java.util.Collection;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Compares a table that has a key: by the sums of buckets, then by the hashes of their rows, and
 * last by value.
 */
public final class KeyedComparison implements Comparison {
  public static final int PAGE = 1_000;

  private final TablePair pair;
  private final long rows;
  private Spool<DifferingKey> differing;

  private KeyedComparison(TablePair pair, long rows, Spool<DifferingKey> candidates) {
    this.pair = pair;
    this.rows = rows;
    differing = candidates;
  }

  static KeyedComparison ofAll(TablePair pair, Pace pace) {
    Db db = pair.db();
    int buckets = db.inTransaction(pair.target()::buckets);
    List<Fingerprints.Sums> sums =
        pace.onBothSides(
            () -> pair.source().sums(buckets, pace).sums(),
            () -> db.inTransaction(() -> pair.target().sums(buckets, null, pace)));
    int[] unlike = sums.get(0).bucketsUnlike(sums.get(1));
    KeyedComparison comparison =
        new KeyedComparison(pair, sums.get(1).rows(), new Spool<>(DifferingKey.class));
    if (unlike.length > 0) {
      List<Spool<Fingerprints.Row>> lists =
          pace.onBothSides(
              () -> pair.source().list(unlike, buckets),
              () -> db.inTransaction(() -> pair.target().list(unlike, buckets)));
      try (Spool<Fingerprints.Row> ofSource = lists.get(0);
          Spool<Fingerprints.Row> ofTarget = lists.get(1)) {
        comparison.addUnlike(ofSource.iterator(), ofTarget.iterator());
      }
      comparison.lookAgain();
    }
    return comparison;
  }

  /** Compares some keys only. */
  public static KeyedComparison ofKeys(TablePair pair, Collection<List<String>> keys) {
    KeyedComparison comparison = new KeyedComparison(pair, 0, new Spool<>(DifferingKey.class));
    keys.forEach(key -> comparison.differing.add(DifferingKey.unseen(key)));
    comparison.lookAgain();
    return comparison;
  }

  private void addUnlike(Iterator<Fingerprints.Row> ofSource, Iterator<Fingerprints.Row> ofTarget) {
    Fingerprints.Row there = next(ofSource);
    Fingerprints.Row here = next(ofTarget);
    while (there != null || here != null) {
      int order =
          there == null ? 1 : here == null ? -1 : Long.compare(there.keyHash(), here.keyHash());
      if (order != 0 || requireNonNull(there).hash() != requireNonNull(here).hash()) {
        differing.add(DifferingKey.unseen(requireNonNull(order <= 0 ? there : here).key()));
      }
      there = order <= 0 ? next(ofSource) : there;
      here = order >= 0 ? next(ofTarget) : here;
    }
  }

  private static Fingerprints.@Nullable Row next(Iterator<Fingerprints.Row> rows) {
    return rows.hasNext() ? rows.next() : null;
  }

  @Override
  public boolean mayDiffer() {
    return differing.size() > 0;
  }

  @Override
  public void lookAgain() {
    try (Spool<DifferingKey> before = differing) {
      differing = new Spool<>(DifferingKey.class);
      before.forEachPage(PAGE, this::look);
    }
  }

  private void look(List<DifferingKey> page) {
    List<List<String>> keys = page.stream().map(DifferingKey::key).toList();
    RowReader.Read read;
    try {
      read = pair.source().read(keys);
    } catch (WriteConflictException tooLarge) {
      look(page.subList(0, page.size() / 2));
      look(page.subList(page.size() / 2, page.size()));
      return;
    }
    List<TargetRows.Look> looks = pair.db().inBatch(() -> pair.target().look(keys, read.rows()));
    IntStream.range(0, page.size())
        .forEach(i -> page.get(i).after(looks.get(i)).ifPresent(differing::add));
  }

  @Override
  public long rows() {
    return rows;
  }

  public Spool<DifferingKey> differing() {
    return differing;
  }

  @Override
  public HistoryCounts report(Consumer<Difference> sink) {
    long[] counts = new long[3];
    differing.forEachPage(
        PAGE,
        page -> {
          page.forEach(key -> counts[!key.inTarget() ? 0 : key.inSource() ? 1 : 2]++);
          page.stream()
              .map(key -> key.describe(pair.target().columns()))
              .sorted(
                  Comparator.comparingInt((Difference difference) -> difference.value().length())
                      .thenComparing(Difference::value))
              .forEach(sink);
        });
    return new HistoryCounts(counts[0], counts[1], counts[2]);
  }

  @Override
  public void close() {
    differing.close();
  }
}
