package dev.pawl.simulation;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** What happens at the source: transactions, snapshots, changes of schema, and its own mishaps. */
final class Workload {
  static final int KEYS = 7;
  private static final int FIRST_STATEMENTS = 12;

  private final Random random;
  private final Set<Feature> features;
  private final VirtualClock clock;
  private final SourceModel model;
  private final SimulatedDebezium debezium;

  /**
   * The states that the source has had between its transactions, each with the rows that the table
   * without a key had then.
   */
  final Map<Set<Integer>, List<List<Integer>>> states = new HashMap<>();

  /** What has happened so far that bears on what the task may do. */
  boolean sentBadRecord;

  boolean changedUnseen;
  boolean lostSlot;
  boolean wasRestored;
  boolean hasGrown;
  boolean hasFailedOver;
  boolean snapshotFollowedFailover;
  boolean hadLaterSnapshot;
  Set<Integer> firstSnapshot = Set.of();

  Workload(
      Random random,
      Set<Feature> features,
      VirtualClock clock,
      SourceModel model,
      SimulatedDebezium debezium) {
    this.random = random;
    this.features = features;
    this.clock = clock;
    this.model = model;
    this.debezium = debezium;
    noteState();
  }

  private boolean chance(Feature feature, int oneIn) {
    return features.contains(feature) && random.nextInt(oneIn) == 0;
  }

  /**
   * The first snapshot, perhaps after attempts that died. Rows that went between those must be
   * swept.
   */
  void start() {
    if (!features.contains(Feature.SNAPSHOTS)) {
      return;
    }
    // These rows make the snapshot last for several polls, and no later change mends a wrong sweep
    // of them.
    IntStream.range(200, 216).forEach(id -> model.put(SourceModel.ACCOUNT, id, null, null));
    changeUnseen(FIRST_STATEMENTS);
    while (chance(Feature.BROKEN_SNAPSHOTS, 2)) {
      int rows = random.nextInt(model.state().size());
      snapshot(true, rows);
      // Only PostgreSQL's attempt is swept from a table that it has read to the end.
      changedUnseen |=
          !Collections.disjoint(features, Feature.SOURCES)
              && rows >= model.rows(SourceModel.ACCOUNT).size();
      changeUnseen(4);
      hadLaterSnapshot = true;
    }
    snapshot(true, Integer.MAX_VALUE);
    firstSnapshot = model.state();
    noteState();
  }

  private void noteState() {
    states.put(
        model.state(),
        Stream.concat(
                states.getOrDefault(model.state(), List.of()).stream(),
                Stream.of(model.keyless.rows()))
            .toList());
  }

  void act() {
    clock.advance(1 + random.nextInt(random.nextBoolean() ? 20 : 1_500));
    if (chance(Feature.REPEATS, 8)) {
      debezium.repeat(1 + random.nextInt(8));
    } else if (!hasGrown && chance(Feature.SNAPSHOTS, 12)) {
      // After partitions are added, a read can overtake its key's older changes, and the row steps
      // back.
      laterSnapshot();
    } else if (chance(Feature.SCHEMA_CHANGES, 8)) {
      List.<Runnable>of(
              model::addExtraColumn, debezium::widenRevisionColumn, debezium::renameLabelColumn)
          .get(random.nextInt(3))
          .run();
      debezium.noteDdl();
    } else if (!hasGrown && !wasRestored && !hasFailedOver && chance(Feature.MORE_PARTITIONS, 15)) {
      hasGrown = true;
      debezium.growTo(debezium.partitions() + 1);
    } else if (!wasRestored && !hasGrown && !hasFailedOver && chance(Feature.RESTORE, 20)) {
      // A key that moves to another partition across a restore is a stated limit.
      restore();
    } else if (!hasFailedOver && !wasRestored && !hasGrown && chance(Feature.FAILOVER, 10)) {
      hasFailedOver = true;
      debezium.failOver(random.nextInt(5) - 2, random.nextInt(4));
      // The old server may have committed more than Debezium had read.
      if (random.nextBoolean()) {
        transact();
      }
      clock.advance(1 + random.nextInt(3_000));
      debezium.writeOnNewServer();
      transact();
    } else {
      transact();
    }
  }

  private void laterSnapshot() {
    snapshotFollowedFailover |= hasFailedOver;
    hadLaterSnapshot = true;
    if (chance(Feature.LOST_SLOT, 2)) {
      changedUnseen = true;
      lostSlot = true;
      changeUnseen(5);
      snapshot(true, Integer.MAX_VALUE);
    } else if (!wasRestored && random.nextInt(3) == 0) {
      // An incremental read cannot show a restore, and is dropped if it lies below an old truncate.
      debezium.incrementalSnapshot(SourceModel.TABLES.get(random.nextInt(2)));
    } else {
      snapshot(
          false,
          chance(Feature.BROKEN_SNAPSHOTS, 3)
              ? random.nextInt(1 + model.state().size() / 2)
              : Integer.MAX_VALUE);
    }
  }

  private void snapshot(boolean startUp, int maxRows) {
    clock.advance(1 + random.nextInt(1_500));
    debezium.snapshot(startUp, maxRows);
    clock.advance(1);
  }

  /** An empty table has no read, and so no sweep, which is a stated limit. */
  private void changeUnseen(int statements) {
    for (int i = 0; i < statements; i++) {
      statement(false);
      keylessEdits();
    }
    if (statements < FIRST_STATEMENTS) {
      closeAnAccount();
    }
    fillEmptyTables();
  }

  /** An account goes with its payments, so a sweep has to take the children first. */
  private void closeAnAccount() {
    List<SourceModel.Row> payments =
        model.rows(SourceModel.PAYMENT).values().stream()
            .filter(row -> row.account() != null)
            .toList();
    if (!payments.isEmpty()) {
      Integer account = payments.get(0).account();
      payments.stream()
          .filter(row -> row.account().equals(account))
          .forEach(row -> model.delete(SourceModel.PAYMENT, row.id()));
      model.delete(SourceModel.ACCOUNT, account);
    }
  }

  private void fillEmptyTables() {
    for (String table : SourceModel.TABLES) {
      IntStream.of(0, SourceModel.FIRST_HIGH_ID)
          .filter(id -> model.rowsUnder(table, model.nameOf(table, id)).isEmpty())
          .forEach(id -> model.put(table, id, null, null));
    }
    if (features.contains(Feature.KEYLESS) && model.keyless.rows().isEmpty()) {
      model.keyless.add(null, 0, false);
    }
  }

  private List<KeylessModel.Edit> keylessEdits() {
    return chance(Feature.KEYLESS, 2) ? model.keyless.edit(random) : List.of();
  }

  /** The restored source has lost a few inserts and updates, of which nothing is published. */
  private void restore() {
    wasRestored = true;
    clock.advance(60_000);
    debezium.restore();
    for (SourceModel.Row row : List.copyOf(model.rows(SourceModel.PAYMENT).values())) {
      switch (random.nextInt(4)) {
        case 0 -> model.delete(SourceModel.PAYMENT, row.id());
        case 1 -> model.put(SourceModel.PAYMENT, row.id(), row.big(), row.account());
        default -> {}
      }
    }
  }

  private void transact() {
    List<SimulatedDebezium.Statement> statements = new ArrayList<>();
    List<KeylessModel.Edit> keyless = new ArrayList<>();
    boolean truncates = chance(Feature.TRUNCATES, 10);
    if (truncates) {
      statements.add(plain(model.truncate(SourceModel.PAYMENT, SourceModel.PAYMENT)));
      model.namesOf(SourceModel.ACCOUNT).stream()
          .filter(name -> random.nextBoolean())
          .forEach(name -> statements.add(plain(model.truncate(SourceModel.ACCOUNT, name))));
      if (chance(Feature.KEYLESS, 2)) {
        keyless.add(model.keyless.truncate());
      }
    }
    for (int left = 1 + random.nextInt(random.nextInt(6) == 0 ? 12 : 3); left > 0; left--) {
      statements.addAll(statement(true));
      keyless.addAll(keylessEdits());
    }
    commit(statements, keyless, !truncates && random.nextInt(4) == 0);
  }

  private void commit(
      List<SimulatedDebezium.Statement> statements,
      List<KeylessModel.Edit> keyless,
      boolean overlaps) {
    if (!statements.isEmpty()) {
      debezium.commit(statements, keyless, overlaps);
      noteState();
    }
  }

  private List<SimulatedDebezium.Statement> statement(boolean published) {
    String table = SourceModel.TABLES.get(random.nextInt(2));
    int id = random.nextInt(KEYS);
    int otherId = random.nextInt(KEYS);
    SourceModel.Row row = model.rows(table).get(id);
    Integer account =
        table.equals(SourceModel.PAYMENT)
            ? model.rows(SourceModel.ACCOUNT).ceilingKey(otherId)
            : null;
    if (published && chance(Feature.BAD_RECORDS, 25)) {
      sentBadRecord = true;
      return List.of(plain(model.put(table, id, "bad \0", account)));
    }
    if (row == null) {
      return List.of(plain(model.put(table, id, null, account)));
    }
    boolean mayGo = !model.isReferredTo(table, id);
    if (mayGo && random.nextInt(4) == 0) {
      return List.of(plain(model.delete(table, id)));
    }
    boolean omitsBig = features.contains(Feature.TOAST) && random.nextInt(3) > 0;
    if (mayGo && !model.rows(table).containsKey(otherId) && chance(Feature.KEY_CHANGES, 2)) {
      // A row that moves to another partition is deleted and inserted whole.
      boolean inPlace = model.nameOf(table, id).equals(model.nameOf(table, otherId));
      return List.of(
          new SimulatedDebezium.Statement(model.delete(table, id), inPlace, false),
          new SimulatedDebezium.Statement(
              model.put(table, otherId, row.big(), row.account()), inPlace, inPlace && omitsBig));
    }
    return List.of(
        new SimulatedDebezium.Statement(
            model.put(table, id, omitsBig ? row.big() : null, account), false, omitsBig));
  }

  private static SimulatedDebezium.Statement plain(SourceModel.Edit edit) {
    return new SimulatedDebezium.Statement(edit, false, false);
  }

  /**
   * Writes to every partition, as a source that stays in use does in the end, and mends the bad
   * values.
   */
  void touchEverything() {
    clock.advance(2_000);
    List<SimulatedDebezium.Statement> statements = new ArrayList<>();
    for (String table : SourceModel.TABLES) {
      for (SourceModel.Row row : List.copyOf(model.rows(table).values())) {
        // Only a row that has changed before can show that Oracle was restored.
        if (row.big().contains("\0") || (wasRestored && features.contains(Feature.ORACLE))) {
          statements.add(plain(model.put(table, row.id(), null, row.account())));
        }
      }
      IntStream.range(0, debezium.partitions())
          .flatMap(
              partition ->
                  model.namesOf(table).size() == 1
                      ? IntStream.of(120 + partition)
                      : IntStream.of(120 + partition, -1 - partition))
          .forEach(id -> statements.add(plain(model.put(table, id, null, null))));
    }
    commit(
        statements,
        IntStream.range(0, features.contains(Feature.KEYLESS) ? debezium.partitions() : 0)
            .mapToObj(partition -> model.keyless.add(null, 0, false))
            .toList(),
        false);
  }

  /** The snapshot that the runbook asks for after changes were lost. */
  void mendingSnapshot() {
    hadLaterSnapshot = true;
    clock.advance(2_000);
    debezium.snapshotWithParents();
    clock.advance(1);
  }
}
