package dev.pawl.plan;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.OrStop;
import dev.pawl.model.Partition;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import dev.pawl.rule.MissedChanges;
import dev.pawl.rule.ToastFiller;
import dev.pawl.schema.ColumnPolicy;
import dev.pawl.schema.SchemaPlanner;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Operation;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Decides a run of records, for all their tables at once. The caller asks {@link #decide}, and
 * supplies whatever the decision says is needed, until it gets a write, a split or a halt.
 *
 * <p>Each partition's records are decided in their order. A rejected one is passed over, and a held
 * one holds back the rest of its partition.
 */
public final class BatchPlanner {
  /**
   * The settings that bear on a decision.
   *
   * @param repairs whether the connector repairs its tables from the source
   */
  public record Options(
      String connector,
      ColumnPolicy columnPolicy,
      ToastFiller.DoubtfulNull doubtfulNull,
      boolean repairs) {}

  private final Options options;
  private final RefusalPolicy policy;
  private final List<DecodedRecord> records;
  private final List<PlacedChange> changes;
  private final TableRouter router;
  private final Map<TableName, TableSchema> schemas;
  private final SchemaCheck schemaCheck;
  private final Map<TableName, Integer> changeCounts = new HashMap<>();
  private final Map<TableName, TablePlanner> tables = new LinkedHashMap<>();

  /** The records that are refused whatever is stored. */
  private final IdentityHashMap<DecodedRecord, Stop> refused = new IdentityHashMap<>();

  /** One element for each change, which is null if it has no table or is refused. */
  private final List<TablePlanner.@Nullable Bound> bound = new ArrayList<>();

  private final Map<TableName, List<PlacedChange>> earlyNulls = new HashMap<>();
  private final List<TablePlanner.Bound> boundEarlyNulls = new ArrayList<>();

  /** The records for which a table was changed. */
  private final List<DecodedRecord> causes = new ArrayList<>();

  private boolean isBound;

  /**
   * Takes the records, and the changes of all of them in the same order.
   *
   * @param unstorable what earlier attempts have found, as in {@link Decision.Retry}
   */
  public BatchPlanner(
      Options options,
      RefusalPolicy policy,
      List<DecodedRecord> records,
      List<PlacedChange> changes,
      TableRouter router,
      Map<TableName, TableSchema> schemas,
      IdentityHashMap<DecodedRecord, Stop> unstorable) {
    this.options = options;
    refused.putAll(unstorable);
    this.policy = policy;
    this.records = records;
    this.changes = changes;
    this.router = router;
    this.schemas = new HashMap<>(schemas);
    Map<TableName, Deque<PlacedChange>> byTable = new LinkedHashMap<>();
    for (PlacedChange placed : changes) {
      TableName name = router.tableOf(placed);
      if (!unstorable.isEmpty() && unstorable.containsKey(placed.record())) {
        continue;
      }
      if (name != null) {
        byTable.computeIfAbsent(name, absent -> new ArrayDeque<>()).add(placed);
      } else {
        Optional.ofNullable(router.whyUnrouted(placed))
            .ifPresent(stop -> refused.put(placed.record(), stop));
      }
    }
    byTable.forEach((name, own) -> changeCounts.put(name, own.size()));
    schemaCheck =
        new SchemaCheck(
            new SchemaPlanner(options.connector(), options.columnPolicy()),
            this.schemas,
            byTable,
            refused);
  }

  public Decision decide() {
    if (!isBound) {
      List<TableChange> needed = schemaCheck.nextChanges();
      if (!needed.isEmpty()) {
        return schemaChange(needed);
      }
      bind();
      return new Decision.NeedsVersions(
          tablesWithKeys().map(table -> table.versionRead(true)).toList());
    }
    Decision decision = valuesNeeded();
    while (decision == null) {
      Decision passed = pass();
      // A pass that lacked values may have come to a wrong end.
      Decision needs = valuesNeeded();
      decision = needs != null ? needs : passed;
    }
    List<VersionRead> assumed = unprovenAssumptions(decision);
    if (!assumed.isEmpty()) {
      return new Decision.NeedsVersions(assumed);
    }
    return decision instanceof Decision.Write write ? unlessChangedInVain(write) : decision;
  }

  /** Only its insert shows that a key which was not looked up is new. */
  private List<VersionRead> unprovenAssumptions(Decision decision) {
    boolean writesAll =
        decision instanceof Decision.Write write
            && write.holds().isEmpty()
            && write.rejections().isEmpty();
    return tables.values().stream()
        .filter(table -> table.assumesNewKeys() && !(writesAll && table.writesEveryKey()))
        .map(table -> table.versionRead(false))
        .toList();
  }

  /**
   * A change of a table that has readers makes them wait, so it is tried only once the records
   * before it are in.
   */
  private Decision schemaChange(List<TableChange> needed) {
    OptionalInt first =
        needed.stream()
            .filter(
                change ->
                    !change.onlyJoins()
                        && requireNonNull(schemas.get(change.plan().table())).isBuilt())
            .mapToInt(change -> records.indexOf(change.cause().record()))
            .filter(place -> place > 0)
            .min();
    return first.isPresent()
        ? new Decision.Split(first.getAsInt())
        : new Decision.NeedsSchemaChange(needed);
  }

  /**
   * A record that is not applied must not change its table. A write without rows undoes the change.
   */
  private Decision unlessChangedInVain(Decision.Write write) {
    DecodedRecord cause = causes.stream().filter(write::leavesOut).findFirst().orElse(null);
    if (cause == null) {
      return write;
    }
    if (records.size() == 1) {
      return Decision.Write.withoutRows(write.holds(), write.rejections());
    }
    IdentityHashMap<DecodedRecord, Stop> unstorable = new IdentityHashMap<>();
    write.rejections().stream()
        .filter(rejection -> rejection.reason().code() == StopCode.UNSTORABLE_VALUE)
        .forEach(rejection -> unstorable.put(rejection.record(), rejection.reason()));
    return unstorable.containsKey(cause)
        ? new Decision.Retry(unstorable)
        : new Decision.Split(Math.max(1, records.indexOf(cause)));
  }

  /** Takes records of the last write that the target would refuse. */
  public void learnRefusals(IdentityHashMap<DecodedRecord, Stop> refusals) {
    refused.putAll(refusals);
  }

  public void learnSchemas(List<TableChange> asked, List<TableChange.Result> results) {
    for (int i = 0; i < asked.size(); i++) {
      TableName name = asked.get(i).plan().table();
      schemaCheck.learn(name, results.get(i).table());
      if (!results.get(i).table().isStopped() && !asked.get(i).onlyJoins()) {
        causes.add(asked.get(i).cause().record());
      }
      earlyNulls
          .computeIfAbsent(name, absent -> new ArrayList<>())
          .addAll(results.get(i).earlyNulls());
    }
  }

  public void learnVersions(List<VersionRead> asked, List<VersionRead.Result> results) {
    for (int i = 0; i < asked.size(); i++) {
      requireNonNull(tables.get(asked.get(i).table())).learn(results.get(i));
    }
  }

  public void learnValues(List<ValueRead> asked, List<ValueRead.Result> results) {
    for (int i = 0; i < asked.size(); i++) {
      requireNonNull(tables.get(asked.get(i).table())).learn(results.get(i));
    }
  }

  private void bind() {
    isBound = true;
    earlyNulls.forEach(
        (name, nulls) ->
            nulls.stream()
                .map(plannerOf(name)::bind)
                .filter(early -> !early.isStopped())
                .map(OrStop::value)
                .forEach(boundEarlyNulls::add));
    TablePlanner table = null;
    for (PlacedChange placed : changes) {
      TableName name = router.tableOf(placed);
      if (name == null || refusalOf(placed.record()) != null || isEarlyNull(placed, name)) {
        bound.add(null);
        continue;
      }
      table = table != null && table.isFor(name) ? table : plannerOf(name);
      OrStop<TablePlanner.Bound> change = table.bind(placed);
      if (change.isStopped()) {
        refused.put(placed.record(), change.stop());
      }
      bound.add(change.isStopped() ? null : change.value());
    }
  }

  private boolean isEarlyNull(PlacedChange placed, TableName name) {
    return placed.op() == Operation.LONE_NULL && !requireNonNull(schemas.get(name)).isBuilt();
  }

  private TablePlanner plannerOf(TableName name) {
    return tables.computeIfAbsent(
        name,
        absent ->
            new TablePlanner(
                requireNonNull(schemas.get(name)), changeCounts.getOrDefault(name, 0), options));
  }

  private Stream<TablePlanner> tablesWithKeys() {
    return tables.values().stream().filter(TablePlanner::hasKeys);
  }

  private @Nullable Decision valuesNeeded() {
    List<ValueRead> reads =
        tablesWithKeys().map(TablePlanner::valueRead).filter(Objects::nonNull).toList();
    return reads.isEmpty() ? null : new Decision.NeedsValues(reads);
  }

  private @Nullable Stop refusalOf(DecodedRecord record) {
    return record.decodeError() != null || refused.isEmpty()
        ? record.decodeError()
        : refused.get(record);
  }

  /** Decides every record. Returns null if the pass must be made again. */
  private @Nullable Decision pass() {
    tables.values().forEach(TablePlanner::startPass);
    boundEarlyNulls.forEach(early -> early.table().decide(early));
    Map<Partition, Decision.Hold> holds = new LinkedHashMap<>();
    List<Decision.Reject> rejections = new ArrayList<>();
    List<PlacedChange> homeless = new ArrayList<>();
    int end = 0;
    for (DecodedRecord record : records) {
      int first = end;
      end += record.changes().size();
      if (!holds.isEmpty() && holds.containsKey(record.partition())) {
        continue;
      }
      Stop stop = refusalOf(record);
      for (int i = first; stop == null && i < end; i++) {
        TablePlanner.Bound change = bound.get(i);
        if (change != null) {
          stop = change.table().decide(change);
        } else if (!changes.get(i).isReplay()) {
          homeless.add(changes.get(i));
        }
        if (stop != null && i > first) {
          // The record's first change has been decided, and a record applies wholly or not at all.
          refused.put(record, stop);
          return null;
        }
      }
      Decision refusal = stop == null ? null : policy.decide(record, stop);
      if (refusal instanceof Decision.Hold hold) {
        holds.put(record.partition(), hold);
      } else if (refusal instanceof Decision.Reject reject) {
        rejections.add(reject);
        noteMissed(reject);
      } else if (refusal != null) {
        return refusal;
      }
    }
    return new Decision.Write(
        tables.values().stream().map(TablePlanner::write).toList(),
        homeless,
        List.copyOf(holds.values()),
        rejections);
  }

  /** The records that follow in this batch are guarded as those of later ones will be. */
  private void noteMissed(Decision.Reject reject) {
    DecodedRecord record = reject.record();
    ChangeSource source = record.source();
    TablePlanner table = source == null ? null : tables.get(source.target());
    if (table != null) {
      table
          .missed()
          .add(new MissedChanges.Rejected(record.keyHash(), reject.position(), record.time()));
    } else if (record.decodeError() != null) {
      long key = record.keyHash();
      MissedChanges.Range range =
          new MissedChanges.Range(
              reject.origin(),
              record.offset(),
              record.offset() + 1,
              key == DecodedRecord.ANY_KEY ? null : key,
              1000 * (record.sentAt() + 1));
      tables.values().stream()
          .filter(any -> any.isFedBy(record.partition().topic()))
          .forEach(fed -> fed.missed().add(range));
    }
  }
}
