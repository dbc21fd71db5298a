package dev.pawl.csv;

import dev.pawl.model.InputException;
import java.io.IOException;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.apache.commons.csv.QuoteMode;

/**
 * Where a file's rows start, what separates their cells, and what the cells are called.
 *
 * @param headerLine 0 for a file without a header
 * @param names empty text for a column without a name
 * @param padded whether the header has a space after each separator, so that the rows will too
 */
record CsvDialect(char separator, int headerLine, List<String> names, boolean padded) {
  static final int MAX_LINES_ABOVE_HEADER = 100;
  static final List<Character> USUAL_SEPARATORS = List.of(',', ';', '\t');

  /** The header is the line that names every key column; of several, the one that names most. */
  static CsvDialect withHeader(
      List<String> firstLines, List<Character> separators, List<String> key) {
    CsvDialect best = null;
    for (int line = 1; line <= firstLines.size(); line++) {
      String text = firstLines.get(line - 1);
      for (char separator : separators) {
        CsvDialect dialect =
            new CsvDialect(separator, line, cells(text, separator), isPadded(text, separator));
        if ((separator == separators.get(0) || text.indexOf(separator) >= 0)
            && key.stream().allMatch(column -> dialect.placeOf(column) >= 0)) {
          if (best != null && best.headerLine == line && dialect.named() > 1) {
            throw new InputException(
                line,
                "the header can be split in two ways. Name the one between its cells with --separator");
          }
          best = best == null || dialect.named() > best.named() ? dialect : best;
        }
      }
    }
    if (best == null) {
      throw new InputException(
          1,
          "no header in the first %s lines names %s. Check --key. If something other than a comma, semicolon or tab is between the cells, name it with --separator; for a file with no header, give --columns"
              .formatted(MAX_LINES_ABOVE_HEADER, String.join(" and ", key)));
    }
    return best;
  }

  private static boolean isPadded(String header, char separator) {
    return header.indexOf(separator) >= 0
        && !Pattern.compile(Pattern.quote(String.valueOf(separator)) + "[^ ]")
            .matcher(header)
            .find();
  }

  static CsvDialect withoutHeader(
      List<String> firstLines, List<Character> separators, List<String> names) {
    List<String> rows = firstLines.stream().filter(line -> !hasNoCells(line)).toList();
    ToLongFunction<Character> fitting =
        separator ->
            rows.stream().filter(row -> cells(row, separator).size() == names.size()).count();
    List<Character> ranked =
        separators.stream().sorted(Comparator.comparingLong(fitting).reversed()).toList();
    if (names.size() > 1
        && ranked.size() > 1
        && fitting.applyAsLong(ranked.get(1)) == rows.size()
        && !rows.isEmpty()) {
      throw new InputException(
          1,
          "the rows can be split in two ways. Name the one between their cells with --separator");
    }
    return new CsvDialect((names.size() == 1 ? separators : ranked).get(0), 0, names, false);
  }

  /** Tells an empty cell, which is NULL, from a quoted one, which is empty text. */
  static CSVFormat.Builder format(char separator, boolean trims) {
    return CSVFormat.RFC4180
        .builder()
        .setDelimiter(separator)
        .setIgnoreSurroundingSpaces(trims)
        .setQuoteMode(QuoteMode.ALL_NON_NULL);
  }

  List<String> cellsOf(String line) {
    return cells(line, separator);
  }

  private static List<String> cells(String line, char separator) {
    try (CSVParser parser = format(separator, true).get().parse(new StringReader(line))) {
      return parser.stream()
          .flatMap(CSVRecord::stream)
          .map(cell -> cell == null ? "" : trim(cell))
          .toList();
    } catch (IOException | UncheckedIOException notThisSeparator) {
      return List.of();
    }
  }

  /**
   * Also takes off the no-break and zero-width spaces that come with text pasted from a web page.
   */
  static String trim(String text) {
    int from = 0;
    int to = text.length();
    while (from < to && isInvisible(text.charAt(from))) {
      from++;
    }
    while (from < to && isInvisible(text.charAt(to - 1))) {
      to--;
    }
    return text.substring(from, to);
  }

  static boolean hasNoCells(String line) {
    return line.matches("[\\s,;|]*");
  }

  private static boolean isInvisible(char c) {
    return Character.isWhitespace(c)
        || Character.isSpaceChar(c)
        || Character.getType(c) == Character.FORMAT;
  }

  int placeOf(String column) {
    return find(names, trim(column));
  }

  /**
   * The place of a name, or else of one in another case, or else of one with other word breaks, or
   * else -1.
   */
  static int find(List<String> among, String name) {
    return Stream.<UnaryOperator<String>>of(
            text -> text,
            text -> text.toLowerCase(Locale.ROOT),
            text -> text.toLowerCase(Locale.ROOT).replaceAll("(?<=.)[\\h_-]+(?=.)", ""))
        .mapToInt(spelling -> among.stream().map(spelling).toList().indexOf(spelling.apply(name)))
        .filter(place -> place >= 0)
        .findFirst()
        .orElse(-1);
  }

  long named() {
    return names.stream().filter(name -> !name.isEmpty()).count();
  }
}
