package dev.pawl.target;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.CheckpointProgress;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.TableName;
import dev.pawl.plan.Decision;
import dev.pawl.plan.RefusalPolicy;
import dev.pawl.plan.TableChange;
import dev.pawl.plan.ValueRead;
import dev.pawl.plan.VersionRead;
import dev.pawl.schema.TableSchema;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** Reads and writes a connector's tables. Each call is for all the tables of a batch. */
public interface TableStore {
  /** Where the changes of a requested table go, and whether it is a partition of that. */
  record Destination(TableName table, boolean isRoot) {}

  /** Leaves out the names that are their own destinations. */
  Map<TableName, Destination> destinations(Set<TableName> requested);

  /** The tables that each topic has fed so far. */
  Map<String, Set<TableName>> tablesFedBy(Set<String> topics);

  /**
   * Runs work wholly or not at all. The methods from {@link #open} to {@link #write} need this.
   *
   * @param keep tells from the result whether what the work did should stay
   * @throws StopException if the target refuses it, which seldom says for which record
   * @throws WriteConflictException if it may succeed later, or in parts
   */
  <T> T attempt(Supplier<T> work, Predicate<T> keep);

  /**
   * Locks tables and describes them. Other writers are kept out of those that are {@code alone}. A
   * second call undoes all that the attempt has done so far, and gives up its locks first.
   */
  Map<TableName, TableSchema> open(Set<TableName> names, Set<TableName> alone);

  /** Changes tables. One that cannot be changed is left as it was. */
  List<TableChange.Result> alter(List<TableChange> changes);

  List<VersionRead.Result> readVersions(List<VersionRead> reads);

  List<ValueRead.Result> readValues(List<ValueRead> reads);

  /**
   * Finds records of a write that their tables would refuse in their turn, which saves halving down
   * to each. It looks only in tables that have lately refused one, and may miss any.
   */
  IdentityHashMap<DecodedRecord, Stop> screen(Decision.Write write, RefusalPolicy policy);

  /**
   * Writes versions, history and mirrors.
   *
   * @param checkDeferred whether deferrable constraints must hold afterwards
   */
  void write(Decision.Write write, boolean checkDeferred);

  /** A record to set aside, with a checkpoint that has passed the records before it. */
  record SetAside(Decision.Reject rejection, Checkpoint checkpoint) {}

  void reject(List<SetAside> records);

  /** Prepares for a replay of some offsets, and returns those of them that were rejected. */
  Set<Long> startReplay(Partition partition, Checkpoint checkpoint, long first, long last);

  /**
   * Writes what is recorded once for each transaction, such as its audit row. Returns the rows that
   * it had to set aside.
   */
  List<Stop> finish(Map<Partition, CheckpointProgress> progress);

  /** Starts or stops history at once, for the tables of these topics that have it the other way. */
  void switchHistory(Collection<String> topics);

  /** The source tables that the connector has met, as transaction records name them. */
  Set<String> dataCollections();
}
