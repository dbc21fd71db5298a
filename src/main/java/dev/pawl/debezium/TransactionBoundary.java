package dev.pawl.debezium;

import dev.pawl.source.SourceBlock;
import dev.pawl.value.FieldAccess;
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
public record TransactionBoundary(
    boolean end, String transaction, long time, Map<String, Long> counts) {
  /** Returns null if the value is something else. */
  public static @Nullable TransactionBoundary of(@Nullable Object value) {
    if (!(FieldAccess.get(value, "id") instanceof String id)
        || !(FieldAccess.get(value, "status") instanceof String status)) {
      return null;
    }
    Map<String, Long> counts = new HashMap<>();
    if (FieldAccess.get(value, "data_collections") instanceof List<?> tables) {
      tables.forEach(
          table ->
              counts.put(
                  FieldAccess.text(FieldAccess.get(table, "data_collection")),
                  SourceBlock.countOf(FieldAccess.get(table, "event_count"))));
    }
    return new TransactionBoundary(
        status.equals("END"),
        transactionOf(id),
        SourceBlock.countOf(FieldAccess.get(value, "ts_ms")),
        counts);
  }

  /** PostgreSQL's ids are txId:lsn, with another LSN in each record. Other sources' are whole. */
  static String transactionOf(String id) {
    int colon = id.indexOf(':') == id.lastIndexOf(':') ? id.indexOf(':') : -1;
    for (int at = 0; at < colon; at++) {
      if (!Character.isDigit(id.charAt(at))) {
        return id;
      }
    }
    return colon > 0 ? id.substring(0, colon) : id;
  }
}
