package dev.pawl.simulation;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;

/** A source table without a key. Its one column has so few values that many rows are equal. */
final class KeylessModel {
  static final String TABLE = "visit";
  private static final int VALUES = 3;

  /**
   * An insert, a delete, an update or, with neither value, a truncate. A copied row shares its
   * predecessor's LSN.
   */
  record Edit(Integer before, Integer after, boolean copied) {}

  private final List<Integer> rows = new ArrayList<>();

  List<Integer> rows() {
    return rows.stream().sorted().toList();
  }

  List<Edit> edit(Random random) {
    int value = random.nextInt(VALUES);
    int luck = random.nextInt(rows.isEmpty() ? 2 : 5);
    if (luck < 2) {
      return IntStream.range(0, luck == 0 ? 1 : 3).mapToObj(i -> add(null, value, i > 0)).toList();
    }
    Integer before = rows.remove(random.nextInt(rows.size()));
    return List.of(luck == 2 ? add(before, value, false) : new Edit(before, null, false));
  }

  Edit add(Integer before, int value, boolean copied) {
    rows.add(value);
    return new Edit(before, value, copied);
  }

  Edit truncate() {
    rows.clear();
    return new Edit(null, null, false);
  }
}
