package dev.pawl.postgres;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;

/** The order of writes that the mirrors' foreign keys and unique values allow. */
final class MirrorOrder {
  private MirrorOrder() {}

  /**
   * In a cycle of foreign keys any order will do: it takes a deferrable key, or steps, to fill one.
   */
  static List<Table> parentsFirst(Collection<Table> tables) {
    List<Table> left = new ArrayList<>(tables);
    left.sort(Comparator.comparing(table -> table.name.toString()));
    List<Table> ordered = new ArrayList<>();
    while (!left.isEmpty()) {
      Table next =
          left.stream().filter(child -> !hasParentIn(child, left)).findFirst().orElse(left.get(0));
      left.remove(next);
      ordered.add(next);
    }
    return ordered;
  }

  static List<Table> childrenFirst(Collection<Table> tables) {
    List<Table> ordered = parentsFirst(tables);
    Collections.reverse(ordered);
    return ordered;
  }

  private static boolean hasParentIn(Table child, List<Table> tables) {
    Relation mirror = child.named;
    return mirror != null
        && !mirror.parents().isEmpty()
        && tables.stream()
            .anyMatch(table -> table.named != null && mirror.parents().contains(table.named.oid()));
  }

  /** Writes the mirrors' own rows, given batches whose parents come first. */
  static void write(List<TableBatch> batches) {
    List<TableBatch> mirrors = batches.stream().filter(part -> part.table.state.mirror).toList();
    // A row that nothing refers to goes first, which frees its unique values.
    mirrors.stream()
        .filter(part -> !part.table.isReferenced())
        .forEach(TableBatch::writeMirrorDeletes);
    mirrors.forEach(TableBatch::writeMirrorUpserts);
    for (int i = mirrors.size() - 1; i >= 0; i--) {
      if (mirrors.get(i).table.isReferenced()) {
        mirrors.get(i).writeMirrorDeletes();
      }
    }
  }
}
