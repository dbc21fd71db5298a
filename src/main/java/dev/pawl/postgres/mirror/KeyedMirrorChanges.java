package dev.pawl.postgres.mirror;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.plan.KeyPlan;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.MirrorStorage;
import dev.pawl.postgres.table.RowSource;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.UnnestEncoder;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Writes a batch's keys to their mirror, and lets those wait that a foreign key would refuse. */
public record KeyedMirrorChanges(Db db, MirrorStorage mirror, TableWrite write, PendingRows pending)
    implements MirrorChanges {
  @Override
  public boolean deletesLast() {
    return mirror.isReferenced();
  }

  @Override
  public void upsert() {
    List<KeyPlan> live =
        withoutWaiting(write.keys().stream().filter(key -> key.latest().isLive()).toList(), false);
    if (!live.isEmpty()) {
      mirror.upsert(db, rows(live, mirror.table().columns));
    }
  }

  @Override
  public void delete() {
    List<KeyPlan> gone =
        withoutWaiting(
            write.keys().stream()
                .filter(key -> !key.latest().isLive() && key.stored().isLive())
                .toList(),
            true);
    if (!gone.isEmpty()) {
      RowSource rows = rows(gone, mirror.table().key);
      CascadeGuard.beforeDeletes(db, mirror.table(), rows, write.changes());
      mirror.delete(db, rows);
    }
  }

  /** Has the keys wait that must, or that wait already, and returns the rest. */
  private List<KeyPlan> withoutWaiting(List<KeyPlan> keys, boolean deleted) {
    Table table = mirror.table();
    if (keys.isEmpty() || table.pending == null) {
      return keys;
    }
    // Where only the mirror's own cascade removes the children, a later insert must not replace the
    // delete.
    PendingTable waiting =
        write.changes().isEmpty()
                || write.changes().stream().anyMatch(placed -> placed.traits().sendsCascades())
            ? pending.of(table)
            : pending.of(table).withoutCascades();
    Map<String, Column> needed = new LinkedHashMap<>();
    table.columns.stream()
        .filter(
            column ->
                column.key()
                    || (!deleted
                        && waiting.references().stream()
                            .anyMatch(key -> key.childColumns().contains(column.name()))))
        .forEach(column -> needed.put(column.name(), column));
    RowSource probe = rows(keys, List.copyOf(needed.values()));
    BitSet waits = new BitSet();
    db.each(
        "SELECT n - 1 FROM (SELECT *, row_number() OVER () AS n FROM (%s) s) s WHERE EXISTS (SELECT FROM %s p WHERE %s OFFSET 0) OR %s"
            .formatted(
                probe.sql(),
                waiting.sql(),
                table.stagedKey("p"),
                deleted
                    ? waiting.isReferredTo(table.stagedKey("m"), key -> "false")
                    : waiting.lacksParent(
                        column -> "s." + requireNonNull(needed.get(column)).staged(),
                        key -> "false")),
        row -> waits.set(row.getInt(1)),
        probe.parameters().toArray());
    if (!waits.isEmpty()) {
      pending.noteAdding(table);
      waiting.add(rows(waits.stream().mapToObj(keys::get).toList(), table.columns), deleted);
    }
    return IntStream.range(0, keys.size()).filter(i -> !waits.get(i)).mapToObj(keys::get).toList();
  }

  private RowSource rows(List<KeyPlan> keys, List<Column> columns) {
    return new UnnestEncoder(mirror.table(), keys, false).asValues(columns);
  }
}
