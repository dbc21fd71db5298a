package dev.pawl.rule;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.source.Position;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Carries a row from the delete of its old key to the create of its new one, which may be on
 * another partition. The two halves share their place in the log. The first to come is parked, and
 * the second takes it away.
 */
public final class KeyChangePairing {
  /** A parked half at its position, with the old key's row if it is the delete and found one. */
  public record Half(Position position, @Nullable String @Nullable [] row) {}

  private final Map<Position, Half> stored;
  private final Map<Position, Half> parked;

  public KeyChangePairing(Map<Position, Half> stored) {
    this.stored = stored;
    parked = new HashMap<>(stored);
  }

  /** Two shards' logs can have the same place, and one's row must not go to the other. */
  public static Position placeOf(PlacedChange half) {
    Position place = half.position().ownPlace();
    return requireNonNull(half.change().source()).grouping() == ChangeSource.Grouping.SHARDED
        ? place.withOrdinal(Integer.toUnsignedLong(half.feed().name().hashCode()))
        : place;
  }

  @Nullable Half otherHalf(PlacedChange half) {
    return parked.get(placeOf(half));
  }

  /** Takes the other half away, or else parks this one. */
  void pair(PlacedChange half, @Nullable String @Nullable [] row) {
    if (parked.remove(placeOf(half)) == null) {
      parked.put(placeOf(half), new Half(half.position(), row));
    }
  }

  /** The stored halves that have been taken away. */
  public List<Position> taken() {
    return stored.keySet().stream().filter(place -> !parked.containsKey(place)).toList();
  }

  /** The halves that are parked and not yet stored. */
  public Map<Position, Half> added() {
    Map<Position, Half> added = new HashMap<>(parked);
    added.keySet().removeAll(stored.keySet());
    return added;
  }
}
