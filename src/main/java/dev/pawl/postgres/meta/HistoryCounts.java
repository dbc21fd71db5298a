package dev.pawl.postgres.meta;

import java.sql.ResultSet;
import java.sql.SQLException;

/** How many real changes made a key live, altered a live one, or deleted one. */
public record HistoryCounts(long activated, long changed, long deactivated) {
  public static final HistoryCounts NONE = new HistoryCounts(0, 0, 0);

  public static HistoryCounts read(ResultSet row) throws SQLException {
    return new HistoryCounts(row.getLong(1), row.getLong(2), row.getLong(3));
  }

  public HistoryCounts plus(HistoryCounts other) {
    return new HistoryCounts(
        activated + other.activated, changed + other.changed, deactivated + other.deactivated);
  }

  public boolean isNothing() {
    return equals(NONE);
  }
}
