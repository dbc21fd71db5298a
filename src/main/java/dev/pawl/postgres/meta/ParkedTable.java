package dev.pawl.postgres.meta;

import dev.pawl.json.Json;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.FetchLimit;
import dev.pawl.rule.KeyChangePairing;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Position;
import dev.pawl.target.WriteConflictException;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** `pawl.parked`: the halves of key changes that wait for their other halves. */
public final class ParkedTable {
  private ParkedTable() {}

  public static Map<Position, KeyChangePairing.Half> read(
      Db db, TableSchema table, List<Position> places) {
    Map<Position, KeyChangePairing.Half> halves = new HashMap<>();
    if (places.isEmpty()) {
      return halves;
    }
    FetchLimit limit = new FetchLimit(places.size());
    db.stream(
        FetchLimit.ROWS_AT_A_TIME,
        "SELECT position, old_row, change_position FROM pawl.parked WHERE table_id = ? AND position = ANY (?)",
        row -> {
          String oldRow = row.getString(2);
          limit.count(oldRow);
          halves.put(
              Position.read(row.getBytes(1)),
              new KeyChangePairing.Half(
                  Position.read(row.getBytes(3)),
                  oldRow == null ? null : table.byPlace(Json.read(oldRow, Map.class))));
        },
        table.registration().id(),
        bytes(places));
    return halves;
  }

  public static void write(Db db, TableSchema table, KeyChangePairing pairing) {
    int id = table.registration().id();
    List<Position> taken = pairing.taken();
    if (!taken.isEmpty()) {
      db.update(
          "DELETE FROM pawl.parked WHERE table_id = ? AND position = ANY (?)", id, bytes(taken));
    }
    Map<Position, KeyChangePairing.Half> added = pairing.added();
    if (added.isEmpty()) {
      return;
    }
    long inserted =
        db.update(
            "INSERT INTO pawl.parked SELECT ?, unnest(?::bytea[]), unnest(?::text[]), unnest(?::bytea[]) ON CONFLICT DO NOTHING",
            id,
            bytes(added.keySet()),
            added.values().stream()
                .map(half -> half.row() == null ? null : Json.write(table.byName(half.row())))
                .toArray(String[]::new),
            bytes(added.values().stream().map(KeyChangePairing.Half::position).toList()));
    if (inserted < added.size()) {
      throw new WriteConflictException(
          "another task wrote the other half of a key change at the same time");
    }
  }

  private static byte[][] bytes(Collection<Position> places) {
    return places.stream().map(Position::bytes).toArray(byte[][]::new);
  }
}
