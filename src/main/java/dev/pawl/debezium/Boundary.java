package dev.pawl.debezium;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A record of Debezium's transaction topic.
 *
 * @param time in milliseconds
 * @param counts for an END, how many changes each table had
 */
public record Boundary(boolean end, String transaction, long time, Map<String, Long> counts) {
  /** Returns null if the value is something else. */
  public static @Nullable Boundary of(@Nullable Object value) {
    if (!(Fields.get(value, "id") instanceof String id)
        || !(Fields.get(value, "status") instanceof String status)) {
      return null;
    }
    Map<String, Long> counts = new HashMap<>();
    if (Fields.get(value, "data_collections") instanceof List<?> tables) {
      tables.forEach(
          table ->
              counts.put(
                  Fields.text(Fields.get(table, "data_collection")),
                  Fields.count(Fields.get(table, "event_count"))));
    }
    return new Boundary(
        status.equals("END"), transactionOf(id), Fields.count(Fields.get(value, "ts_ms")), counts);
  }

  /** PostgreSQL's ids are txId:lsn, with another LSN in each record. Other sources' are whole. */
  static String transactionOf(String id) {
    int colon = id.indexOf(':');
    for (int at = 0; at < colon; at++) {
      if (!Character.isDigit(id.charAt(at))) {
        return id;
      }
    }
    return colon > 0 ? id.substring(0, colon) : id;
  }
}
