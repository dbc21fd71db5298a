package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Code;
import dev.pawl.core.Source;
import dev.pawl.core.Stop;
import dev.pawl.core.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Sorts changes by their tables. */
final class Routing {

  private Routing() {}

  /** Adds to {@code homeless} the null values whose topic has no table yet. */
  static Map<TableName, List<Arrival>> byTable(
      Db db, String connector, List<Arrival> arrivals, List<Arrival> homeless) {
    Map<TableName, List<Arrival>> byTable = new LinkedHashMap<>();
    Map<String, Set<TableName>> byTopic = new HashMap<>();
    for (Arrival arrival : arrivals) {
      Source source = arrival.change().source();
      TableName name =
          source != null
              ? source.target()
              : tableOfNull(
                  arrival,
                  byTopic.computeIfAbsent(
                      arrival.entry().partition().topic(),
                      topic -> tablesOf(db, connector, topic, arrivals)));
      if (name != null) {
        byTable.computeIfAbsent(name, absent -> new ArrayList<>()).add(arrival);
      } else {
        homeless.add(arrival);
      }
    }
    return byTable;
  }

  private static Set<TableName> tablesOf(
      Db db, String connector, String topic, List<Arrival> arrivals) {
    Set<TableName> names = new HashSet<>(Registry.fedBy(db, connector, topic));
    arrivals.stream()
        .filter(arrival -> arrival.entry().partition().topic().equals(topic))
        .map(arrival -> arrival.entry().site().table())
        .filter(Objects::nonNull)
        .forEach(names::add);
    return names;
  }

  /** A null-valued record does not name its table, so its topic has to. */
  private static @Nullable TableName tableOfNull(Arrival arrival, Set<TableName> ofTopic) {
    if (ofTopic.size() > 1 && !arrival.isReplay()) {
      throw new Stop(
              Code.INVALID_DELIVERY,
              "a null-valued record came without its delete event, on a topic of several tables",
              "keep the delete events, or give each table its own topic")
          .at(arrival.entry().site());
    }

    return ofTopic.size() == 1 ? ofTopic.iterator().next() : null;
  }
}
