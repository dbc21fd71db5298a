package dev.pawl.rule;

import dev.pawl.model.RowImage;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What a change of a key means for history. */
public enum HistoryEffect {
  NONE(0),
  ACTIVATES(1),
  CHANGES(2),
  /** The row before is the stored one, which PostgreSQL compares with it as it writes. */
  CHANGES_IF_DIFFERENT(3),
  DEACTIVATES(4);

  /** The number by which statements know it. */
  public final int code;

  HistoryEffect(int code) {
    this.code = code;
  }

  /** The effect of a key's first change in a batch. */
  public static HistoryEffect afterStored(Version stored, Version next) {
    if (stored.isLive()) {
      return next.isLive() ? CHANGES_IF_DIFFERENT : DEACTIVATES;
    }
    return next.isLive() ? ACTIVATES : NONE;
  }

  /** The effect of a later one, or null if that takes stored values which were not fetched. */
  public static @Nullable HistoryEffect between(
      Version previous, Version next, Version stored, Spellings spellings) {
    @Nullable String[] from = previous.row();
    @Nullable String[] to = next.row();
    if (from == null || to == null) {
      return afterStored(previous, next);
    }
    @Nullable String[] asStored = stored.row();
    boolean unfetched = false;
    for (int i = 0; i < to.length; i++) {
      if (!Objects.equals(from[i], to[i])) {
        boolean kept = from[i] != null && asStored != null && Objects.equals(from[i], asStored[i]);
        if (!kept && !mayBeOneValue(from[i], to[i])) {
          return CHANGES;
        }
        unfetched |= RowImage.UNCHANGED.equals(from[i]);
      }
    }
    if (unfetched) {
      return null;
    }
    return spellings.sameRow(from, to) ? NONE : CHANGES;
  }

  /** A source can space JSON in two ways, and a widened numeric gains zeros. */
  private static boolean mayBeOneValue(@Nullable String a, @Nullable String b) {
    if (a == null || b == null || a.length() == b.length() || a.isEmpty()) {
      return false;
    }
    if (a.charAt(0) == '{' || a.charAt(0) == '[') {
      return a.replace(" ", "").equals(b.replace(" ", ""));
    }
    String longer = a.length() > b.length() ? a : b;
    String shorter = a.length() > b.length() ? b : a;
    return longer.contains(".")
        && longer.startsWith(shorter)
        && longer.chars().skip(shorter.length()).allMatch(c -> c == '0' || c == '.');
  }
}
