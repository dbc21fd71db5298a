package dev.pawl.compare;

import dev.pawl.catalog.Identifiers;
import java.util.List;
import java.util.Optional;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * A key that differed when it was last looked at.
 *
 * <p>A busy row may never be the same on both sides at once. So each column is settled by itself:
 * when it matches in some look, or has changed on both sides, which shows that the feed carries it.
 *
 * @param first the first look at it
 * @param open the places of the compared columns that are not settled
 * @param isSteady whether the source's value in one of those has stayed the same, so that lag
 *     cannot explain it for long
 */
public record DifferingKey(
    List<String> key,
    TargetRows.Look first,
    boolean inSource,
    boolean inTarget,
    List<Integer> open,
    boolean isSteady) {
  static DifferingKey unseen(List<String> key) {
    return new DifferingKey(
        key,
        new TargetRows.Look(false, false, new boolean[0], new int[0], new int[0]),
        false,
        false,
        List.of(),
        false);
  }

  /** Returns nothing once every column is settled. */
  Optional<DifferingKey> after(TargetRows.Look look) {
    boolean isFirst = first.differs().length == 0;
    TargetRows.Look start = isFirst ? look : first;
    IntPredicate stayedAtSource =
        place -> look.sourceHashes()[place] == start.sourceHashes()[place];
    List<Integer> left =
        (isFirst ? IntStream.range(0, look.differs().length).boxed() : open.stream())
            .filter(
                place ->
                    look.differs()[place]
                        && (stayedAtSource.test(place)
                            || look.targetHashes()[place] == start.targetHashes()[place]))
            .toList();
    return left.isEmpty()
        ? Optional.empty()
        : Optional.of(
            new DifferingKey(
                key,
                start,
                look.inSource(),
                look.inTarget(),
                left,
                left.stream().anyMatch(stayedAtSource::test)));
  }

  Comparison.Difference describe(List<ComparedColumn> columns) {
    return new Comparison.Difference(
        "key",
        String.join(", ", key),
        !inTarget
            ? "missing in the target"
            : !inSource
                ? "not in the source"
                : "differs in "
                    + Identifiers.join(open, place -> columns.get(place).column().alias()));
  }
}
