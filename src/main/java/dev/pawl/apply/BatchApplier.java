package dev.pawl.apply;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.Checkpoint;
import dev.pawl.checkpoint.CheckpointProgress;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.plan.BatchPlanner;
import dev.pawl.plan.Decision;
import dev.pawl.plan.RefusalPolicy;
import dev.pawl.plan.TableRouter;
import dev.pawl.target.PauseList;
import dev.pawl.target.TableStore;
import dev.pawl.target.TargetConnection;
import dev.pawl.target.WriteConflictException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Applies records within one transaction of the target, and moves their checkpoints with them.
 *
 * <p>A run of records is read, decided and written as a whole. PostgreSQL does not say which row it
 * refuses, so a run that it refuses is halved, in order, down to the record at fault. Halving also
 * takes a mirror through the steps that its constraints need.
 */
public final class BatchApplier {
  /** The settings that bear on a batch. {@link RefusalPolicy} explains the flags. */
  public record Options(BatchPlanner.Options planning, boolean tolerant, boolean pauses) {
    public boolean repairs() {
      return planning.repairs();
    }
  }

  private final TargetConnection target;
  private final TableStore tables;
  private final Options options;
  private final int maxRun;
  private final Map<Partition, CheckpointProgress> progress = new HashMap<>();
  private final BatchMetrics metrics = new BatchMetrics();

  /** This and the three below belong to one call of {@link #apply}. */
  private final Map<Partition, Decision.Hold> holds = new HashMap<>();

  private final IdentityHashMap<DecodedRecord, Stop> unstorable = new IdentityHashMap<>();

  private RefusalPolicy policy;
  private boolean checkDeferred;

  /**
   * Starts work on partitions whose checkpoints the open transaction has locked.
   *
   * @param maxRun the most records that one statement may be about
   */
  public BatchApplier(
      TargetConnection target,
      Options options,
      Map<Partition, Checkpoint> checkpoints,
      int maxRun) {
    this.target = target;
    this.options = options;
    this.maxRun = maxRun;
    tables = target.tables();
    checkpoints.forEach(
        (partition, checkpoint) -> progress.put(partition, new CheckpointProgress(checkpoint)));
    policy =
        new RefusalPolicy(
            options.tolerant(), options.repairs(), options.pauses(), progress, record -> false);
  }

  /**
   * Applies records, each partition's in order, up to the first of a partition that must wait.
   *
   * @param waitedFor tells the records for which waiting is no use any more
   * @param complete whether deferrable constraints must hold after these records
   * @return where partitions are held
   */
  public Map<Partition, Decision.Hold> apply(
      List<DecodedRecord> sent, Predicate<DecodedRecord> waitedFor, boolean complete) {
    List<DecodedRecord> records =
        Redirector.toDestinations(
            withoutSkipped(sent), tables, options.planning().columnPolicy().lists());
    policy =
        new RefusalPolicy(
            options.tolerant(), options.repairs(), options.pauses(), progress, waitedFor);
    checkDeferred = complete;
    holds.clear();
    unstorable.clear();
    if (options.pauses() && complete) {
      holdPausedTables(records, target.notices().pauses());
    }
    startReplay(records);
    List<DecodedRecord> pending = records;
    while (true) {
      applyAroundTruncates(pending);
      // What was written after a record was held may be what it waited for.
      List<DecodedRecord> held =
          holds.isEmpty() ? List.of() : pending.stream().filter(this::isHeld).toList();
      if (held.isEmpty() || held.size() == pending.size()) {
        return new HashMap<>(holds);
      }
      holds.values().removeIf(hold -> !hold.isOpenEnded());
      pending = held;
    }
  }

  private List<DecodedRecord> withoutSkipped(List<DecodedRecord> records) {
    if (progress.values().stream()
        .allMatch(
            partition ->
                partition.checkpoint().skipped().length + partition.checkpoint().erased().length
                    == 0)) {
      return records;
    }
    return records.stream()
        .map(record -> progressOf(record).isToSkip(record) ? record.passedOver() : record)
        .toList();
  }

  private void holdPausedTables(List<DecodedRecord> records, PauseList pauses) {
    for (DecodedRecord record : pauses.tables().isEmpty() ? List.<DecodedRecord>of() : records) {
      Stop pause = pauses.tables().get(record.site().table());
      if (pause != null && !pauses.atFault().contains(record.partition())) {
        holds.putIfAbsent(
            record.partition(),
            new Decision.Hold(
                record, progressOf(record).positionOf(record), pause.at(record.site())));
      }
    }
  }

  private void startReplay(List<DecodedRecord> records) {
    records.stream()
        .filter(record -> record.offset() < progressOf(record).checkpoint().next())
        .collect(
            Collectors.groupingBy(
                DecodedRecord::partition, Collectors.summarizingLong(DecodedRecord::offset)))
        .forEach(
            (partition, offsets) -> {
              CheckpointProgress replayed = requireNonNull(progress.get(partition));
              replayed.learnRejected(
                  tables.startReplay(
                      partition, replayed.checkpoint(), offsets.getMin(), offsets.getMax()));
            });
  }

  /** A truncate is a run of its own, since it acts on whatever was written before it. */
  private void applyAroundTruncates(List<DecodedRecord> records) {
    int from = 0;
    for (int i = 0; i < records.size(); i++) {
      if (records.get(i).isTruncate()) {
        applyRun(records.subList(from, i));
        applyRun(records.subList(i, i + 1));
        from = i + 1;
      }
    }
    applyRun(records.subList(from, records.size()));
  }

  private void applyRun(List<DecodedRecord> records) {
    List<DecodedRecord> run =
        holds.isEmpty() ? records : records.stream().filter(record -> !isHeld(record)).toList();
    if (run.isEmpty()) {
      return;
    }
    Decision decision = run.size() > maxRun ? null : attempt(run);
    if (decision == null) {
      split(run, run.size() / 2);
    } else if (decision instanceof Decision.Write write) {
      written(run, write);
    } else if (decision instanceof Decision.Split split) {
      split(run, split.at());
    } else if (decision instanceof Decision.Retry retry) {
      unstorable.putAll(retry.unstorable());
      applyRun(run);
    } else if (decision instanceof Decision.Halt halt) {
      halt(run, halt);
    }
  }

  private void split(List<DecodedRecord> run, int at) {
    applyRun(run.subList(0, at));
    applyRun(run.subList(at, run.size()));
  }

  /**
   * Returns a write that has been made, a halt, a split, a retry, or null if the target refused
   * several records.
   */
  private @Nullable Decision attempt(List<DecodedRecord> run) {
    try {
      return tables.attempt(
          () -> readDecideWrite(run),
          decision -> decision instanceof Decision.Write write && write.hasRows());
    } catch (WriteConflictException e) {
      if (run.size() == 1) {
        throw e;
      }
      return null;
    } catch (StopException e) {
      return run.size() == 1 ? refusedByTarget(run.get(0), e.stop()) : null;
    }
  }

  private Decision readDecideWrite(List<DecodedRecord> run) {
    List<PlacedChange> changes = new ArrayList<>(run.size());
    progress.values().forEach(CheckpointProgress::startPlacing);
    for (DecodedRecord record : run) {
      CheckpointProgress partition = progressOf(record);
      partition.place(
          record, policy.waitedFor().test(record) || partition.isExcused(record), changes);
    }
    TableRouter router =
        new TableRouter(changes, tables.tablesFedBy(TableRouter.topicsWithNulls(changes)));
    Set<TableName> alone =
        new HashSet<>(run.get(0).isTruncate() ? router.tables() : router.keylessTables());
    Set<TableName> toChange = new HashSet<>();
    Supplier<BatchPlanner> open =
        () ->
            new BatchPlanner(
                options.planning(),
                policy,
                run,
                changes,
                router,
                tables.open(router.tables(), alone),
                unstorable);
    BatchPlanner planner = open.get();
    boolean screened = false;
    while (true) {
      Decision decision = planner.decide();
      if (decision instanceof Decision.NeedsSchemaChange needs) {
        if (toChange.addAll(
            needs.changes().stream().map(change -> change.plan().table()).toList())) {
          // A plan counts only if it is made while no other task can change the table.
          alone.addAll(toChange);
          planner = open.get();
        } else {
          planner.learnSchemas(needs.changes(), tables.alter(needs.changes()));
        }
      } else if (decision instanceof Decision.NeedsVersions needs) {
        planner.learnVersions(needs.reads(), tables.readVersions(needs.reads()));
      } else if (decision instanceof Decision.NeedsValues needs) {
        planner.learnValues(needs.reads(), tables.readValues(needs.reads()));
      } else if (decision instanceof Decision.Write write) {
        IdentityHashMap<DecodedRecord, Stop> refused =
            screened ? new IdentityHashMap<>() : tables.screen(write, policy);
        if (refused.isEmpty()) {
          tables.write(write, checkDeferred);
          return write;
        }
        screened = true;
        planner.learnRefusals(refused);
      } else {
        return decision;
      }
    }
  }

  private Decision refusedByTarget(DecodedRecord record, Stop stop) {
    Decision decision = policy.decide(record, stop);
    if (decision instanceof Decision.Hold hold) {
      return Decision.Write.withoutRows(List.of(hold), List.of());
    }
    return decision instanceof Decision.Reject reject
        ? Decision.Write.withoutRows(List.of(), List.of(reject))
        : decision;
  }

  private void written(List<DecodedRecord> run, Decision.Write write) {
    write.holds().forEach(hold -> holds.put(hold.record().partition(), hold));
    write.tables().forEach(metrics::add);
    write.rejections().forEach(metrics::add);
    IdentityHashMap<DecodedRecord, Decision.Reject> rejections = new IdentityHashMap<>();
    write.rejections().forEach(rejection -> rejections.put(rejection.record(), rejection));
    List<TableStore.SetAside> setAside = new ArrayList<>();
    for (DecodedRecord record : run) {
      Decision.Reject rejection = rejections.isEmpty() ? null : rejections.get(record);
      if (rejection != null) {
        setAside.add(new TableStore.SetAside(rejection, progressOf(record).result()));
      }
      if (!isHeld(record)) {
        progressOf(record).pass(record, rejection == null);
      }
    }
    if (!setAside.isEmpty()) {
      tables.reject(setAside);
    }
  }

  /** The records before it go first, since the target may refuse or hold one of those. */
  private void halt(List<DecodedRecord> run, Decision.Halt halt) {
    DecodedRecord record = halt.record();
    int at = run.indexOf(record);
    if (at > 0) {
      split(run, at);
    } else if (halt.reason().stepBack() != null && progressOf(record).enterAcceptedEpoch(record)) {
      applyRun(run);
    } else {
      throw new StopException(halt.reason());
    }
  }

  private boolean isHeld(DecodedRecord record) {
    Decision.Hold hold = holds.isEmpty() ? null : holds.get(record.partition());
    return hold != null && hold.holdsBack(record);
  }

  private CheckpointProgress progressOf(DecodedRecord record) {
    return requireNonNull(progress.get(record.partition()));
  }

  /** Moves a partition over offsets that hold nothing for the target. */
  public void passOver(Partition partition, long next) {
    requireNonNull(progress.get(partition)).passOver(next);
  }

  /** Writes the checkpoints, last, and returns them. The caller commits. */
  public Map<Partition, Checkpoint> finish() {
    metrics.add(tables.finish(progress));
    if (options.pauses()) {
      target
          .notices()
          .replacePauses(
              progress.keySet(),
              holds.values().stream()
                  .filter(Decision.Hold::isPause)
                  .map(Decision.Hold::reason)
                  .toList());
    }
    target.checkpoints().advance(progress);
    Map<Partition, Checkpoint> after = new HashMap<>();
    progress.forEach((partition, moved) -> after.put(partition, moved.result()));
    return after;
  }

  public BatchMetrics metrics() {
    return metrics;
  }
}
