package dev.pawl.postgres.table;

import dev.pawl.plan.KeyPlan;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.ParkedTable;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Carries out what a batch has decided for the keys of one table. */
public record TableWriter(Table table, TableWrite write) {
  /** COPY stores new keys at half the cost of an INSERT, for two more round trips. */
  private static final int WORTH_A_COPY = 200;

  /** Writes the versions, and history if there is a batch. A mirror's own rows come afterwards. */
  public HistoryCounts writeVersions(Db db, @Nullable Long batch) {
    List<KeyPlan> keys = write.keys();
    ParkedTable.write(db, table.schema, write.keyChanges());

    LosslessCastCheck.checkAll(
        db,
        table,
        write.casts(),
        column -> new UnnestEncoder(table, keys, batch != null).values(column));
    if (batch != null || keys.size() < WORTH_A_COPY) {
      return VersionWriter.versions(
          db,
          table,
          new UnnestEncoder(table, keys, batch != null).asVersions(batch != null),
          batch);
    }
    VersionWriter.newVersions(db, table, keys.stream().filter(key -> key.tuple() == null).toList());
    List<KeyPlan> known = keys.stream().filter(key -> key.tuple() != null).toList();
    return known.isEmpty()
        ? HistoryCounts.NONE
        : VersionWriter.versions(
            db, table, new UnnestEncoder(table, known, false).asVersions(false), null);
  }
}
