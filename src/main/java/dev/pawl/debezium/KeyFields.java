package dev.pawl.debezium;

import dev.pawl.model.ChangeSource;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.source.Feed;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** `key.fields`: the key columns of tables whose records have no key. */
public final class KeyFields {
  /** The columns of one table's key. */
  record Columns(Set<String> names) implements Predicate<String> {
    @Override
    public boolean test(String name) {
      return names.contains(name);
    }
  }

  private final Map<String, Columns> byTable = new HashMap<>();

  /** Parses a setting, or throws an {@link IllegalArgumentException} that says what is wrong. */
  public KeyFields(String setting) {
    for (String part : setting.split(";", -1)) {
      if (!part.isBlank()) {
        int colon = part.lastIndexOf(':');
        Set<String> names =
            Stream.of(part.substring(colon + 1).split(",", -1))
                .map(String::strip)
                .collect(Collectors.toSet());
        if (names.contains("")
            || byTable.put(part.substring(0, Math.max(0, colon)).strip(), new Columns(names))
                != null) {
          throw new IllegalArgumentException(
              "write it as id, or as public.a:id;public.b:x,y with each table once");
        }
      }
    }
  }

  Optional<Columns> find(Feed feed, TableName target) {
    return Stream.of(feed.dataCollection(), target.toString(), feed.table(), "")
        .map(byTable::get)
        .filter(Objects::nonNull)
        .findFirst();
  }

  Columns of(ChangeSource source) {
    return find(source.feed(), source.requested())
        .orElseThrow(
            () ->
                new StopException(
                    missing("the keys of " + source.target() + " have no field names")));
  }

  static Stop missing(String problem) {
    return new Stop(
        StopCode.MISSING_KEY,
        problem,
        "name columns that identify a row in key.fields, or in the source's message.key.columns");
  }
}
