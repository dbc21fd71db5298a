package dev.pawl.rule;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.source.EventIdentity;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Tells the changes of a table without a key from second copies of them. Equal rows can share a
 * place in the log, so their numbers in the transaction must tell them apart.
 */
public final class RepeatFilter {
  /** A change that the table has had. */
  public record Seen(int source, boolean isDelete, int hash, EventIdentity identity) {
    public static Seen of(PlacedChange placed, int source, EventIdentity identity) {
      return new Seen(
          source,
          placed.op() == Operation.DELETE,
          placed.change().hash(),
          new EventIdentity(
              identity.place().inEpoch(placed.position().epoch()),
              identity.order(),
              identity.handledAt()));
    }
  }

  /** What a change is. A guess is one that the records cannot settle. */
  public enum Answer {
    NEW,
    REPEAT,
    GUESSED_NEW,
    GUESSED_REPEAT;

    public boolean isRepeat() {
      return this == REPEAT || this == GUESSED_REPEAT;
    }

    public boolean isGuess() {
      return this == GUESSED_NEW || this == GUESSED_REPEAT;
    }
  }

  private final Map<Position, List<Seen>> byPlace = new HashMap<>();

  public void add(Seen change) {
    byPlace.computeIfAbsent(change.identity().place(), absent -> new ArrayList<>(2)).add(change);
  }

  /**
   * {@code payloadMayDiffer} says whether the source may have published it before in another shape.
   */
  public Answer judge(Seen change, boolean payloadMayDiffer) {
    List<EventIdentity> equal = new ArrayList<>(0);
    long order = change.identity().order();
    for (Seen other : byPlace.getOrDefault(change.identity().place(), List.of())) {
      if (other.source() == change.source() && other.isDelete() == change.isDelete()) {
        boolean sameRow = other.hash() == change.hash();
        if (order == 0
            || (order > 0 && order == other.identity().order() && (sameRow || payloadMayDiffer))) {
          return Answer.REPEAT;
        }
        // Without numbers, a copy in another shape shows only by having come after a restart.
        boolean mayBeReshaped =
            order < 0
                && payloadMayDiffer
                && Math.abs(other.identity().handledAt() - change.identity().handledAt())
                    >= SourceTime.SECOND;
        if (sameRow || mayBeReshaped) {
          equal.add(other.identity());
        }
      }
    }
    return equal.isEmpty() ? Answer.NEW : amongEqualRows(change.identity(), equal);
  }

  private static Answer amongEqualRows(EventIdentity change, List<EventIdentity> equal) {
    if (change.order() < 0 || equal.stream().anyMatch(other -> other.order() < 0)) {
      // Rows of one page are handled one after another, and a restart takes longer than a second.
      long nearest =
          equal.stream()
              .mapToLong(other -> Math.abs(other.handledAt() - change.handledAt()))
              .min()
              .orElseThrow();
      return nearest > 0 && nearest < SourceTime.SECOND
          ? Answer.GUESSED_NEW
          : Answer.GUESSED_REPEAT;
    }
    // A source that restarts within a transaction counts from 1 again, so the later copy has the
    // lower number.
    boolean recounted =
        equal.stream()
            .anyMatch(
                other ->
                    Long.signum(change.order() - other.order())
                                * Long.signum(change.handledAt() - other.handledAt())
                            < 0
                        && Math.abs(change.handledAt() - other.handledAt()) >= SourceTime.SECOND);
    if (!recounted) {
      return Answer.NEW;
    }
    return equal.size() == 1 ? Answer.REPEAT : Answer.GUESSED_REPEAT;
  }
}
