package dev.pawl.csv;

import dev.pawl.model.InputException;
import java.util.ArrayList;
import java.util.List;

/**
 * Watches a file's rows go by, and refuses the file unless it is clear where they begin and end.
 */
final class RowBounds {
  /** More odd lines than this at the end are another kind of row, as in a sorted file. */
  private static final int MAX_FOOTER_LINES = 10;

  /** More full lines than this, right above the header, are no title whatever they say. */
  private static final int MAX_FULL_TITLE_LINES = 3;

  private final CsvDialect dialect;
  private final RowPattern pattern;

  /** A suspect line and the odd ones after it. They are rows if an ordinary one follows. */
  private final List<RowPattern.Line> footer = new ArrayList<>();

  RowBounds(CsvDialect dialect) {
    this.dialect = dialect;
    pattern = new RowPattern(dialect.names().size());
  }

  void add(RowPattern.Line line) {
    int oddities = pattern.oddities(line);
    footer.add(line);
    if (oddities < (footer.size() == 1 ? RowPattern.SUSPECT : 1)
        || footer.size() > MAX_FOOTER_LINES) {
      footer.forEach(pattern::add);
      footer.clear();
    }
  }

  void requireNoFooter() {
    if (!footer.isEmpty()) {
      throw new InputException(
          footer.get(0).number(),
          "this looks like a total or a note below the rows. Remove it; if it is a row, move it to the top of them");
    }
  }

  /**
   * An empty row parts a title from the header, so only what lies below the last one can be rows.
   */
  void requireNoRowsAbove(List<String> linesAbove, int keyPlace) {
    int full = 0;
    for (int i = linesAbove.size() - 1; i >= 0 && !CsvDialect.hasNoCells(linesAbove.get(i)); i--) {
      List<String> cells = dialect.cellsOf(linesAbove.get(i));
      boolean isFull =
          cells.size() == dialect.names().size()
              && !cells.get(keyPlace).isEmpty()
              && cells.stream().filter(cell -> !cell.isEmpty()).count()
                  >= Math.min(2, dialect.named());
      if (isFull
          && (++full > MAX_FULL_TITLE_LINES || pattern.odditiesOfKey(cells.get(keyPlace)) == 0)) {
        throw new InputException(
            dialect.headerLine(),
            "the header is below line "
                + (i + 1)
                + ", which looks like a row. Move the header to the top; if that line is a title, put an empty row under it");
      }
    }
  }
}
