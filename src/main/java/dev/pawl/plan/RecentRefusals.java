package dev.pawl.plan;

import dev.pawl.model.Stop;
import dev.pawl.model.TableName;
import java.util.Collection;
import java.util.HashSet;
import java.util.Set;

/** Which tables have lately refused a row, and so are worth asking before they are written. */
public final class RecentRefusals {
  private final Set<TableName> refusing = new HashSet<>();

  /** These count for one batch, since rows that conflict one by one may yet go in together. */
  private final Set<TableName> conflicting = new HashSet<>();

  /** Notes that a table has refused a row for its own values. */
  public void noteBadValue(TableName table) {
    refusing.add(table);
  }

  /** Notes that a table has refused a row because of another row. */
  public void noteConflict(TableName table) {
    conflicting.add(table);
  }

  /** Takes all that asking a table has brought to light. */
  public void learn(TableName table, Collection<Stop> refusals) {
    refusing.remove(table);
    conflicting.remove(table);
    for (Stop refusal : refusals) {
      if (refusal.awaits() == Stop.Awaits.ANOTHER_PARTITION) {
        noteConflict(table);
      } else {
        noteBadValue(table);
      }
    }
  }

  public boolean hasAny(TableName table) {
    return refusing.contains(table) || hasConflicts(table);
  }

  public boolean hasConflicts(TableName table) {
    return conflicting.contains(table);
  }

  public void endBatch() {
    conflicting.clear();
  }
}
