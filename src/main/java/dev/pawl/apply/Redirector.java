package dev.pawl.apply;

import dev.pawl.model.ChangeSource;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.TableName;
import dev.pawl.target.TableStore;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** Gives records the tables that the target has for them, which only its catalog can tell. */
final class Redirector {
  private Redirector() {}

  static List<DecodedRecord> toDestinations(List<DecodedRecord> records, TableStore tables) {
    Set<ChangeSource> sources = Collections.newSetFromMap(new IdentityHashMap<>());
    for (DecodedRecord record : records) {
      if (record.source() != null) {
        sources.add(record.source());
      }
    }
    Map<TableName, TableStore.Destination> destinations =
        tables.destinations(
            sources.stream().map(ChangeSource::requested).collect(Collectors.toSet()));
    if (destinations.isEmpty()) {
      return records;
    }
    IdentityHashMap<ChangeSource, ChangeSource> redirected = new IdentityHashMap<>();
    for (ChangeSource source : sources) {
      Optional.ofNullable(destinations.get(source.requested()))
          .ifPresent(to -> redirected.put(source, source.goingTo(to.table(), to.isRoot())));
    }
    return records.stream()
        .map(
            record ->
                Optional.ofNullable(redirected.get(record.source()))
                    .map(record::from)
                    .orElse(record))
        .toList();
  }
}
