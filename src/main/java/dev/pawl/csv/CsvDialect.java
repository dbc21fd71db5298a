package dev.pawl.csv;

import dev.pawl.model.InputException;
import java.io.IOException;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.util.Comparator;
import java.util.List;
import java.util.function.ToLongFunction;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.apache.commons.csv.QuoteMode;
import org.jspecify.annotations.Nullable;

/**
 * Where a file's rows start, what separates their cells, and what the cells are called.
 *
 * @param skippedLines the header and whatever is above it
 * @param names empty text for a column without a name
 * @param padded whether the header has a space after each separator, so that the rows will too
 */
record CsvDialect(char separator, int skippedLines, List<String> names, boolean padded) {
  static final int MAX_LINES_ABOVE_HEADER = 100;

  private static final List<Character> SEPARATORS = List.of(',', ';', '\t');

  /** The header is the line that names every key column; of several, the one that names most. */
  static CsvDialect withHeader(List<String> firstLines, List<String> key) {
    CsvDialect best = null;
    for (int line = 1; line <= firstLines.size(); line++) {
      String text = firstLines.get(line - 1);
      for (char separator : SEPARATORS) {
        if (separator != ',' && text.indexOf(separator) < 0) {
          continue;
        }
        CsvDialect layout =
            new CsvDialect(separator, line, cells(text, separator), isPadded(text, separator));
        if (key.stream().allMatch(column -> layout.placeOf(column) >= 0)) {
          if (best != null && best.skippedLines == line && layout.named() > 1) {
            throw new InputException(
                line,
                "the header can be split in two ways. Quote the names that contain a comma, semicolon or tab");
          }
          best = best == null || layout.named() > best.named() ? layout : best;
        }
      }
    }
    if (best == null) {
      throw new InputException(
          1,
          "no header in the first "
              + MAX_LINES_ABOVE_HEADER
              + " lines names "
              + key
              + ". Check --key, or give --columns for a file with no header");
    }
    return best;
  }

  private static boolean isPadded(String header, char separator) {
    return header.indexOf(separator) >= 0
        && !Pattern.compile(separator + "[^ ]").matcher(header).find();
  }

  static CsvDialect withoutHeader(List<String> firstLines, List<String> names) {
    List<String> rows = firstLines.stream().filter(line -> !hasNoCells(line)).toList();
    ToLongFunction<Character> fitting =
        separator ->
            rows.stream().filter(row -> cells(row, separator).size() == names.size()).count();
    List<Character> ranked =
        SEPARATORS.stream().sorted(Comparator.comparingLong(fitting).reversed()).toList();
    if (names.size() > 1 && fitting.applyAsLong(ranked.get(1)) == rows.size() && !rows.isEmpty()) {
      throw new InputException(
          1,
          "the rows can be split in two ways. Add a header, or quote the cells that contain a comma, semicolon or tab");
    }
    return new CsvDialect(names.size() == 1 ? ',' : ranked.get(0), 0, names, false);
  }

  /** Tells an empty cell, which is NULL, from a quoted one, which is empty text. */
  static CSVFormat format(char separator, boolean trims) {
    return CSVFormat.RFC4180
        .builder()
        .setDelimiter(separator)
        .setIgnoreSurroundingSpaces(trims)
        .setQuoteMode(QuoteMode.ALL_NON_NULL)
        .get();
  }

  private static List<String> cells(String line, char separator) {
    try (CSVParser parser = format(separator, true).parse(new StringReader(line))) {
      return parser.stream()
          .flatMap(CSVRecord::stream)
          .map(cell -> cell == null ? "" : trim(cell))
          .toList();
    } catch (IOException | UncheckedIOException notThisSeparator) {
      return List.of();
    }
  }

  /** Also takes off the no-break spaces that come with text pasted from a web page. */
  static String trim(String text) {
    int from = 0;
    int to = text.length();
    while (from < to && isSpace(text.charAt(from))) {
      from++;
    }
    while (from < to && isSpace(text.charAt(to - 1))) {
      to--;
    }
    return text.substring(from, to);
  }

  static boolean isBlank(@Nullable String cell) {
    return cell == null || trim(cell).isEmpty();
  }

  static boolean hasNoCells(String line) {
    return line.matches("[\\s,;]*");
  }

  private static boolean isSpace(char c) {
    return Character.isWhitespace(c) || Character.isSpaceChar(c);
  }

  int placeOf(String column) {
    return IntStream.range(0, names.size())
        .filter(place -> names.get(place).equalsIgnoreCase(trim(column)))
        .findFirst()
        .orElse(-1);
  }

  int firstNamed() {
    int place = 0;
    while (names.get(place).isEmpty()) {
      place++;
    }
    return place;
  }

  private long named() {
    return names.stream().filter(name -> !name.isEmpty()).count();
  }
}
