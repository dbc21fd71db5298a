package dev.pawl.model;

import java.util.Locale;

/** Why Pawl stopped. The runbook has an entry for each. */
public enum StopCode {
  INVALID_DELIVERY(true),
  INVALID_RECEIPT(false),
  INVALID_TARGET_KEY_OR_STATE(false),
  TARGET_AHEAD_OF_CHECKPOINT(false),
  CONFLICTING_POSITION_PAYLOAD(true),
  UNSEEN_CHANGE_BEHIND_CHECKPOINT(false),
  SOURCE_POSITION_REGRESSED(false),
  MISSING_KEY(true),
  DUPLICATE_KEY(false),
  KEY_CHANGED(false),
  INCOMPATIBLE_COLUMN_TYPE(false),
  AMBIGUOUS_COLUMN_CHANGE(false),
  MISSING_COLUMN(false),
  EXCLUDED_COLUMN(false),
  UNSTORABLE_VALUE(true),
  MISSING_TOAST_VALUE(true),
  INCOMPLETE_TRANSACTION(false),
  UNSUPPORTED_BY_SOURCE(false),
  FENCED(false);

  private final boolean badRecord;

  StopCode(boolean badRecord) {
    this.badRecord = badRecord;
  }

  /** Whether one record is at fault, not the feed or the target. Only those can be tolerated. */
  public boolean isBadRecord() {
    return badRecord;
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}
