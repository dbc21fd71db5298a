package dev.pawl.postgres.mirror;

import dev.pawl.postgres.table.Table;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/** The order of writes that the mirrors' foreign keys and unique values allow. */
public final class MirrorOrder {
  private MirrorOrder() {}

  /**
   * In a cycle of foreign keys any order will do: it takes a deferrable key, or steps, to fill one.
   */
  public static List<Table> parentsFirst(Collection<Table> tables) {
    List<Table> left = new ArrayList<>(tables);
    left.sort(Comparator.comparingInt(table -> table.id));
    if (left.stream().allMatch(table -> table.foreignKeys.isEmpty())) {
      return left;
    }
    List<Table> ordered = new ArrayList<>();
    while (!left.isEmpty()) {
      Table next =
          left.stream().filter(child -> !hasParentIn(child, left)).findFirst().orElse(left.get(0));
      left.remove(next);
      ordered.add(next);
    }
    return ordered;
  }

  public static List<Table> childrenFirst(Collection<Table> tables) {
    List<Table> ordered = parentsFirst(tables);
    Collections.reverse(ordered);
    return ordered;
  }

  private static boolean hasParentIn(Table child, List<Table> tables) {
    return child.references().stream()
        .anyMatch(
            key ->
                !key.parent().equals(key.child())
                    && tables.stream().anyMatch(table -> table.catalogName().equals(key.parent())));
  }

  /** Writes the mirrors' own rows, given parents first. */
  public static void write(List<MirrorChanges> mirrors) {
    // A row that nothing refers to goes first, which frees its unique values.
    mirrors.stream().filter(mirror -> !mirror.deletesLast()).forEach(MirrorChanges::delete);
    mirrors.forEach(MirrorChanges::upsert);
    for (int i = mirrors.size() - 1; i >= 0; i--) {
      if (mirrors.get(i).deletesLast()) {
        mirrors.get(i).delete();
      }
    }
  }
}
