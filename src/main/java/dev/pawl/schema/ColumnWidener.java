package dev.pawl.schema;

import dev.pawl.model.ColumnType;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Adds to a plan the changes of type that a column needs.
 *
 * @param belongsToUser whether the columns are a mirror's, whose types Pawl never changes
 */
record ColumnWidener(boolean belongsToUser, List<SchemaChange> changes) {
  /** A column keeps its kind of type when only the wire changes, and grows to take the new form. */
  void makeRoom(String column, ColumnType stored, ColumnType sent) {
    if (stored.isNumber() && (sent.isText() || sent.base().equals("numeric"))) {
      ColumnType wider = sent.isText() ? null : stored.widenedTo(sent);
      retype(column, stored, wider != null ? wider : stored.like("numeric"));
    } else if (stored.base().equals("text") && sent.base().equals("character")) {
      retype(column, stored, sent);
    }
  }

  /** For a column that other source tables have filled, whose type may be the wider one. */
  void admit(String column, ColumnType stored, ColumnType sent, ColumnType own) {
    if (!own.equals(stored) && !sent.equals(stored) && !stored.equals(sent.widenedTo(stored))) {
      widen(column, stored, null, sent);
    }
  }

  /**
   * For a column whose type has changed at the source, from {@code sentBefore} if that is known.
   */
  void widen(String column, ColumnType stored, @Nullable String sentBefore, ColumnType sent) {
    if (sent.name().equals(sentBefore)
        || sent.equals(stored)
        || (belongsToUser && (sentBefore == null || sent.base().equals(stored.base())))) {
      return;
    }
    ColumnType before = sentBefore == null ? stored : ColumnType.of(sentBefore);
    ColumnType needed = before.widenedTo(sent);
    if (needed == null) {
      // It goes first, so that its statements are for the table as the user finds it.
      changes.add(0, new SchemaChange.AskToConvert(column, before, sent));
    } else {
      retype(column, stored, Objects.requireNonNullElse(stored.widenedTo(needed), stored));
    }
  }

  private void retype(String column, ColumnType stored, ColumnType wanted) {
    if (!belongsToUser && !wanted.equals(stored)) {
      changes.add(new SchemaChange.WidenColumn(column, wanted));
    }
  }
}
