package dev.pawl.schema;

import dev.pawl.model.OrStop;
import dev.pawl.model.Stop;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.IntStream;

/** Works out from two lists of column names which columns were renamed. */
final class ColumnListDiff {
  private ColumnListDiff() {}

  /**
   * Returns the new name of each renamed column. Every other difference is a drop or an add.
   *
   * @param addsLast whether the source always puts a new column last
   * @param ambiguous makes the stop from the names that went and those that came
   */
  static OrStop<Map<String, String>> renames(
      List<String> before,
      List<String> after,
      boolean addsLast,
      BiFunction<List<String>, List<String>, Stop> ambiguous) {
    List<String> survivors = before.stream().filter(after::contains).toList();
    List<String> reordered = after.stream().filter(before::contains).toList();
    if (addsLast && !survivors.equals(reordered)) {
      // Only a drop and an add under one name, or names that traded places, can move a column.
      List<String> moved =
          IntStream.range(0, survivors.size())
              .filter(i -> !survivors.get(i).equals(reordered.get(i)))
              .mapToObj(survivors::get)
              .toList();
      return OrStop.stopped(ambiguous.apply(moved, moved));
    }
    List<List<String>> went = gaps(before, survivors, addsLast);
    List<List<String>> came = gaps(after, survivors, addsLast);
    Map<String, String> renames = new LinkedHashMap<>();
    for (int gap = 0; gap < went.size(); gap++) {
      List<String> gone = went.get(gap);
      List<String> fresh = came.get(gap);
      if (gone.isEmpty() || fresh.isEmpty()) {
        continue;
      }
      if (gap == went.size() - 1 || gone.size() != fresh.size()) {
        return OrStop.stopped(ambiguous.apply(gone, fresh));
      }
      for (int i = 0; i < gone.size(); i++) {
        renames.put(gone.get(i), fresh.get(i));
      }
    }
    return OrStop.of(renames);
  }

  /** The names between one survivor and the next; all in one list where places mean nothing. */
  private static List<List<String>> gaps(
      List<String> names, List<String> survivors, boolean placed) {
    List<List<String>> gaps = new ArrayList<>(List.of(new ArrayList<>()));
    for (String name : names) {
      if (!survivors.contains(name)) {
        gaps.get(gaps.size() - 1).add(name);
      } else if (placed) {
        gaps.add(new ArrayList<>());
      }
    }
    return gaps;
  }
}
