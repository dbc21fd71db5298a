package dev.pawl.plan;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import dev.pawl.source.Operation;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds each change's table. A null-valued record does not name one, so its topic has to. */
public final class TableRouter {
  static final Stop AMBIGUOUS =
      new Stop(
          StopCode.INVALID_DELIVERY,
          "a null-valued record came without its delete event, on a topic of several tables",
          "keep the delete events, or give each table its own topic");

  /**
   * For each null value, the tables that its topic had fed by then. If none, it has the next one.
   */
  private final IdentityHashMap<PlacedChange, Set<TableName>> candidates = new IdentityHashMap<>();

  private final Set<TableName> tables = new HashSet<>();
  private final Set<TableName> keyless = new HashSet<>();

  /** Takes the tables that the topics of {@link #topicsWithNulls} have fed so far. */
  public TableRouter(List<PlacedChange> changes, Map<String, Set<TableName>> fedSoFar) {
    Map<String, Set<TableName>> byTopic = new HashMap<>();
    fedSoFar.forEach((topic, names) -> byTopic.put(topic, new HashSet<>(names)));
    for (PlacedChange placed : changes) {
      String topic = placed.record().partition().topic();
      ChangeSource source = placed.change().source();
      Set<TableName> ofTopic = byTopic.isEmpty() ? null : byTopic.get(topic);
      if (source == null) {
        candidates.put(placed, requireNonNull(ofTopic));
        continue;
      }
      tables.add(source.target());
      if (placed.change().isKeyed(ChangeSource.Keying.NONE)) {
        keyless.add(source.target());
      }
      if (ofTopic != null && ofTopic.isEmpty()) {
        ofTopic.add(source.target());
      } else if (ofTopic != null && !ofTopic.contains(source.target())) {
        // The nulls so far keep the set that they have.
        byTopic.put(
            topic,
            Stream.concat(ofTopic.stream(), Stream.of(source.target()))
                .collect(Collectors.toSet()));
      }
    }
    candidates.values().stream().filter(names -> names.size() == 1).forEach(tables::addAll);
  }

  public static Set<String> topicsWithNulls(List<PlacedChange> changes) {
    return changes.stream()
        .filter(placed -> placed.op() == Operation.LONE_NULL)
        .map(placed -> placed.record().partition().topic())
        .collect(Collectors.toSet());
  }

  /** Every table that a change goes to. */
  public Set<TableName> tables() {
    return tables;
  }

  /** Those without a key. Only one task at a time can match their deletes with their inserts. */
  public Set<TableName> keylessTables() {
    return keyless;
  }

  /** Returns null for a null value whose topic has no table yet, or several. */
  @Nullable TableName tableOf(PlacedChange placed) {
    ChangeSource source = placed.change().source();
    if (source != null) {
      return source.target();
    }
    Set<TableName> ofTopic = tablesOfTopic(placed);
    return ofTopic.size() == 1 ? ofTopic.iterator().next() : null;
  }

  /** Returns null unless a change that has no table is at fault for that. */
  @Nullable Stop whyUnrouted(PlacedChange placed) {
    return tablesOfTopic(placed).size() > 1 && !placed.isReplay() ? AMBIGUOUS : null;
  }

  private Set<TableName> tablesOfTopic(PlacedChange placed) {
    return requireNonNull(candidates.get(placed));
  }
}
