package dev.pawl.apply;

import dev.pawl.model.ChangeSource;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.FieldLists;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import dev.pawl.target.TableStore;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** Gives records the tables that the target has for them, which only its catalog can tell. */
final class Redirector {
  private Redirector() {}

  static List<DecodedRecord> toDestinations(
      List<DecodedRecord> records, TableStore tables, FieldLists lists) {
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
    Map<ChangeSource, Stop> unfiltered = new HashMap<>();
    redirected.forEach(
        (source, to) -> {
          if (!source
              .fields()
              .covers(lists.filterFor(List.of(to.target().toString(), to.target().table())))) {
            unfiltered.put(
                source,
                new Stop(
                    StopCode.EXCLUDED_COLUMN,
                    "the field lists name "
                        + to.target()
                        + ", and this record is of its partition "
                        + source.requested(),
                    "send the partitions to their root with table.name.map, or list the column without a table"));
          }
        });
    return records.stream()
        .map(
            record -> {
              ChangeSource to = redirected.get(record.source());
              Stop stop = unfiltered.isEmpty() ? null : unfiltered.get(record.source());
              return to == null
                  ? record
                  : stop == null ? record.from(to) : record.from(to).refused(stop);
            })
        .toList();
  }
}
