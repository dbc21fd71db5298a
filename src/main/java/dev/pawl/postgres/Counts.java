package dev.pawl.postgres;

import java.sql.ResultSet;
import java.sql.SQLException;

/** How many real changes made a key live, altered a live one, or deleted one. */
public record Counts(long activated, long changed, long deactivated) {
  static final Counts NONE = new Counts(0, 0, 0);

  static Counts read(ResultSet row) throws SQLException {
    return new Counts(row.getLong(1), row.getLong(2), row.getLong(3));
  }

  Counts plus(Counts other) {
    return new Counts(
        activated + other.activated, changed + other.changed, deactivated + other.deactivated);
  }

  boolean isNothing() {
    return equals(NONE);
  }
}
