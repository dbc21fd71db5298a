package dev.pawl.postgres.table;

import static java.util.Objects.requireNonNull;

import dev.pawl.plan.KeyPlan;
import dev.pawl.plan.TableWrite;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.HistoryCounts;
import dev.pawl.postgres.meta.ParkedTable;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Carries out what a batch has decided for the keys of one table. */
public record TableWriter(Table table, TableWrite write) {
  /** COPY stores new keys at half the cost of an INSERT, for two more round trips. */
  private static final int WORTH_A_COPY = 200;

  /** Queues the versions, and history if there is a batch. A mirror's own rows come afterwards. */
  public void writeVersions(Db db, @Nullable Long batch, Consumer<HistoryCounts> written) {
    List<KeyPlan> keys = write.keys();
    ParkedTable.write(db, table.schema, write.keyChanges());
    LosslessCastCheck.checkAll(
        db,
        table,
        write.casts(),
        column -> new UnnestEncoder(table, keys, batch != null).values(column));
    Map<Boolean, List<KeyPlan>> byNewness =
        keys.stream().collect(Collectors.partitioningBy(key -> key.tuple() == null));
    List<KeyPlan> added = requireNonNull(byNewness.get(true));
    boolean copies = batch == null && added.size() >= WORTH_A_COPY;
    if (copies) {
      VersionWriter.newVersions(db, table, added);
    }
    List<KeyPlan> rest = copies ? requireNonNull(byNewness.get(false)) : keys;
    if (!rest.isEmpty()) {
      VersionWriter.versions(
          db,
          table,
          new UnnestEncoder(table, rest, batch != null).asVersions(batch != null),
          batch,
          written);
    }
  }
}
