package dev.pawl.csv;

import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What the rows of a file have in common. A title, a total or a note differs from them in several
 * ways at once, where another row seldom differs in any.
 */
final class RowPattern {
  /** This many oddities make a line suspect. */
  static final int SUSPECT = 2;

  /** With few rows, nothing but its label tells a total of 1 and 2 from a row that has a 3. */
  private static final Pattern TOTAL =
      Pattern.compile("(?i)((grand|sub) ?)?(totals?|totale|sum|summe|gesamt\\w*) ?:?");

  /** Fewer keys can share a character by chance, and fewer numbers can add up by chance. */
  private static final int ENOUGH_ROWS = 3;

  /** A key's traits are bits. The lowest 33 stand for a space, a digit, and each sign up to @. */
  private static final long SPACE = 1;

  private static final long DIGIT = 1L << ('0' - ' ');
  private static final long LETTER = 1L << 40;
  private static final long OPENS_WITH_SIGN = 1L << 41;
  private static final long WORDS_AND_DIGITS = 1L << 42;
  private static final long ODD_TO_HAVE = SPACE | LETTER | OPENS_WITH_SIGN | WORDS_AND_DIGITS;

  /**
   * A line that is not empty.
   *
   * @param filled its cells that have text, trimmed
   * @param followsGap whether an empty row is above it
   */
  record Line(
      long number, @Nullable String[] cells, List<String> filled, String key, boolean followsGap) {}

  private final double[] sums;
  private final long[] addends;
  private long rows;
  private long traitsOfAll = -1;
  private long traitsOfAny;
  private boolean anyHasOneCell;
  private boolean anyFollowsGap;

  RowPattern(int width) {
    sums = new double[width];
    addends = new long[width];
  }

  void add(Line row) {
    long traits = traitsOf(row.key());
    traitsOfAll &= traits;
    traitsOfAny |= traits;
    anyHasOneCell |= row.filled().size() == 1;
    anyFollowsGap |= row.followsGap() && rows > 0;
    rows++;
    for (int place = 0; place < sums.length; place++) {
      if (!Double.isNaN(sums[place])) {
        double number = numberAt(row, place);
        sums[place] += number;
        addends[place] += number == 0 ? 0 : 1;
      }
    }
  }

  /** Counts the ways in which a line differs from all the rows so far. */
  int oddities(Line line) {
    if (rows == 0) {
      return 0;
    }
    // A key with the sign that all others have, such as an @, is a row however it is set off.
    boolean sharesSign = (traitsOfAll & traitsOf(line.key()) & ~(ODD_TO_HAVE | DIGIT)) != 0;
    return odditiesOfKey(line.key())
        + (line.filled().size() == 1 && !anyHasOneCell ? 1 : 0)
        + (line.followsGap() && !anyFollowsGap && !sharesSign ? 1 : 0)
        + (TOTAL.matcher(line.filled().get(0)).matches() ? SUSPECT : odditiesOfSums(line));
  }

  int odditiesOfKey(String key) {
    if (rows == 0) {
      return 0;
    }
    long traits = traitsOf(key);
    long lacking =
        rows >= ENOUGH_ROWS || (traits & SPACE) != 0 ? traitsOfAll & ~traits & ~ODD_TO_HAVE : 0;
    return Long.bitCount(lacking) + Long.bitCount(traits & ~traitsOfAny & ODD_TO_HAVE);
  }

  private int odditiesOfSums(Line line) {
    long most = 0;
    for (int place = 0; place < sums.length; place++) {
      if (Math.abs(sums[place]) > 0 && Math.abs(numberAt(line, place) / sums[place] - 1) < 1e-9) {
        most = Math.max(most, addends[place]);
      }
    }
    return most > ENOUGH_ROWS ? SUSPECT : most == ENOUGH_ROWS ? 1 : 0;
  }

  /** A cell that is no number ends the sum of its column. */
  private static double numberAt(Line line, int place) {
    String cell = place < line.cells().length ? line.cells()[place] : null;
    try {
      return cell == null || cell.isBlank() ? 0 : Double.parseDouble(cell.replace(',', '.'));
    } catch (NumberFormatException e) {
      return Double.NaN;
    }
  }

  private static long traitsOf(String key) {
    long traits =
        key.isEmpty() || Character.isLetterOrDigit(key.codePointAt(0)) ? 0 : OPENS_WITH_SIGN;
    for (int i = 0; i < key.length(); i++) {
      char c = key.charAt(i);
      traits |=
          c >= '0' && c <= '9'
              ? DIGIT
              : c >= ' ' && c <= '@' ? 1L << (c - ' ') : Character.isLetter(c) ? LETTER : 0;
    }
    return (traits & (SPACE | DIGIT)) == (SPACE | DIGIT) ? traits | WORDS_AND_DIGITS : traits;
  }
}
