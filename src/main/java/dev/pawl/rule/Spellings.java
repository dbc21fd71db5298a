package dev.pawl.rule;

import dev.pawl.model.RowImage;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * How PostgreSQL spells some values. A record can spell a value in another way, as JSON with other
 * spaces or a number with more zeros, so only those spellings show whether two values are one.
 *
 * <p>A comparison that needs a spelling which is not known yet notes it as wanted and says "not
 * equal". The caller then fetches what is wanted and decides again.
 */
public final class Spellings {
  /** A value for the column at some place in the row. */
  public record Value(int column, String text) {}

  private final Map<Value, String> known = new HashMap<>();
  private final Set<Value> wanted = new LinkedHashSet<>();

  public List<Value> wanted() {
    return List.copyOf(wanted);
  }

  public void learn(Map<Value, String> spellings) {
    known.putAll(spellings);
    wanted.clear();
  }

  public boolean sameRow(@Nullable String[] a, @Nullable String[] b) {
    boolean same = true;
    for (int column = 0; column < a.length; column++) {
      same &= sameValue(column, a[column], b[column]);
    }
    return same;
  }

  private boolean sameValue(int column, @Nullable String a, @Nullable String b) {
    if (a == null || b == null || a.equals(b)) {
      return Objects.equals(a, b);
    }
    return !a.equals(RowImage.UNCHANGED)
        && !b.equals(RowImage.UNCHANGED)
        && spell(column, a).equals(spell(column, b));
  }

  private String spell(int column, String text) {
    Value value = new Value(column, text);
    String spelling = known.get(value);
    if (spelling == null) {
      wanted.add(value);
    }
    return spelling == null ? text : spelling;
  }
}
