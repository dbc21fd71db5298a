package dev.pawl.postgres;

import dev.pawl.core.Arrival;
import dev.pawl.core.Json;
import dev.pawl.core.Position;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Carries a row from the delete of its old key to the create of its new one, which may be on
 * another partition. The two share a position. The first to come leaves a row in `pawl.parked`, and
 * the second takes it away.
 */
final class KeyChanges {
  private static final String NO_ROW = "";

  private final Db db;
  private final Table table;
  private final Map<Position, String> stored = new HashMap<>();
  private final Map<Position, String> parked = new HashMap<>();

  KeyChanges(Db db, Table table, List<Arrival> arrivals) {
    this.db = db;
    this.table = table;
    byte[][] places =
        arrivals.stream()
            .filter(arrival -> arrival.change().keyChange())
            .map(arrival -> place(arrival).bytes())
            .toArray(byte[][]::new);
    if (places.length > 0) {
      FetchLimit limit = new FetchLimit(places.length);
      db.stream(
          FetchLimit.ROWS_AT_A_TIME,
          "SELECT position, coalesce(old_row, '') FROM pawl.parked WHERE table_id = ? AND position = ANY (?)",
          row -> {
            String oldRow = row.getString(2);
            limit.count(oldRow);
            stored.put(Position.of(row.getBytes(1)), oldRow);
          },
          table.id,
          places);
      parked.putAll(stored);
    }
  }

  /** A second copy of a change can lack the last commit, but has the same LSN of its own. */
  private static Position place(Arrival arrival) {
    return new Position(arrival.position().epoch(), 0, arrival.position().own(), 0);
  }

  boolean hasOtherHalf(Arrival arrival) {
    return parked.containsKey(place(arrival));
  }

  void delete(Arrival arrival, @Nullable String @Nullable [] row) {
    if (parked.remove(place(arrival)) == null) {
      parked.put(place(arrival), row == null ? NO_ROW : Json.write(table.byName(row)));
    }
  }

  /** Returns the old key's row, if its delete came first and found one. */
  @Nullable String @Nullable [] create(Arrival arrival) {
    String row = parked.remove(place(arrival));
    if (row == null) {
      parked.put(place(arrival), NO_ROW);
    }
    return row == null || row.equals(NO_ROW) ? null : table.byPlace(Json.read(row, Map.class));
  }

  void write() {
    byte[][] taken =
        stored.keySet().stream()
            .filter(place -> !parked.containsKey(place))
            .map(Position::bytes)
            .toArray(byte[][]::new);
    if (taken.length > 0) {
      db.update(
          "DELETE FROM pawl.parked WHERE table_id = ? AND position = ANY (?)", table.id, taken);
    }
    List<Position> left =
        parked.keySet().stream().filter(place -> !stored.containsKey(place)).toList();
    if (!left.isEmpty()
        && db.update(
                "INSERT INTO pawl.parked SELECT ?, unnest(?::bytea[]), nullif(unnest(?::text[]), '') ON CONFLICT DO NOTHING",
                table.id,
                left.stream().map(Position::bytes).toArray(byte[][]::new),
                left.stream().map(parked::get).toArray(String[]::new))
            < left.size()) {
      throw new Conflict("another task wrote the other half of a key change at the same time");
    }
  }
}
