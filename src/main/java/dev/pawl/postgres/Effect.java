package dev.pawl.postgres;

import dev.pawl.core.Image;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** What a step means for history. Statements know an effect by its code. */
enum Effect {
  NONE(0),
  ACTIVATES(1),
  CHANGES(2),
  /** Only PostgreSQL has the stored values to compare with. */
  CHANGES_IF_DIFFERENT(3),
  DEACTIVATES(4);

  final int code;

  Effect(int code) {
    this.code = code;
  }

  /** The effect of going from one row to another; null is no live row. */
  static Effect of(
      @Nullable String @Nullable [] from, @Nullable String @Nullable [] to, boolean fromStored) {
    if (from == null || to == null) {
      return to != null ? ACTIVATES : from != null ? DEACTIVATES : NONE;
    }
    if (fromStored) {
      return CHANGES_IF_DIFFERENT;
    }
    boolean unsure = false;
    for (int i = 0; i < to.length; i++) {
      if (!Objects.equals(from[i], to[i])) {
        if (!Image.UNCHANGED.equals(from[i]) && !mayBeOneValue(from[i], to[i])) {
          return CHANGES;
        }
        unsure = true;
      }
    }
    if (unsure) {
      throw new Conflict("a step can be compared with the one before it only once that is stored");
    }
    return NONE;
  }

  /** MySQL spaces JSON in two ways, and a widened numeric gains zeros. */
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
