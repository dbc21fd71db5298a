package dev.pawl.postgres.table;

import dev.pawl.postgres.jdbc.Db;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The order of writes that the mirrors' foreign keys and unique values allow. */
public final class MirrorOrder {
  private MirrorOrder() {}

  /**
   * In a cycle of foreign keys any order will do: it takes a deferrable key, or steps, to fill one.
   */
  public static List<Table> parentsFirst(Collection<Table> tables) {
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

  public static List<Table> childrenFirst(Collection<Table> tables) {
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

  /** Writes the mirrors' own rows, given writers whose parents come first. */
  public static void write(Db db, List<TableWriter> writers) {
    Map<MirrorStorage, TableWriter> mirrors = new LinkedHashMap<>();
    for (TableWriter writer : writers) {
      if (writer.table().storage instanceof MirrorStorage mirror) {
        mirrors.put(mirror, writer);
      }
    }
    // A row that nothing refers to goes first, which frees its unique values.
    Deque<Runnable> childrenFirst = new ArrayDeque<>();
    mirrors.forEach(
        (mirror, writer) -> {
          if (mirror.isReferenced()) {
            childrenFirst.addFirst(() -> writer.deleteFrom(db, mirror));
          } else {
            writer.deleteFrom(db, mirror);
          }
        });
    mirrors.forEach((mirror, writer) -> writer.upsertInto(db, mirror));
    childrenFirst.forEach(Runnable::run);
  }
}
