package dev.pawl.postgres.mirror;

import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.postgres.table.ForeignKey;
import dev.pawl.postgres.table.Table;
import dev.pawl.target.PendingRowStore;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One connection's work on the rows that wait for a foreign key. Tasks take turns at mirrors that
 * have foreign keys, so that a child and its parent cannot miss each other.
 */
public final class PendingRows implements PendingRowStore {
  /** Trying this many rows costs little, so they are tried after every batch. */
  private static final int FEW_ROWS = 2_000;

  private static final int MAX_FORCED = 20_000;

  /**
   * What becomes of a row that the mirror refuses for good.
   *
   * @param tolerant whether it goes to `pawl.rejected`
   * @param deadLetters whether its record then goes to the dead letter queue too
   */
  public record Options(String connector, boolean tolerant, boolean deadLetters) {}

  private final Db db;
  private final Options options;
  private final Function<List<TableName>, List<Table>> loader;
  private boolean anyWaited;
  private boolean hasWrittenSinceDrain;
  private long streamedSinceDrain;

  /** These belong to one transaction. */
  private boolean isWriting;

  private boolean startedEmpty;

  /** These belong to one write. */
  private long firstAdded;

  private boolean isOfLargeSnapshot;

  private boolean ignoresDeferrable;

  /** Takes a way to describe tables. */
  public PendingRows(Db db, Options options, Function<List<TableName>, List<Table>> loader) {
    this.db = db;
    this.options = options;
    this.loader = loader;
  }

  /** For work outside a task, which lets rows wait and leaves them to the task to try. */
  public static PendingRows forCommand(Db db, String connector) {
    return new PendingRows(
        db,
        new Options(connector, false, false),
        names -> names.stream().map(name -> Table.load(db, name)).toList());
  }

  public void beginTransaction() {
    isWriting = false;
  }

  /**
   * Starts a write of some rows to mirrors that have foreign keys.
   *
   * @param reads how many of them are a snapshot's
   * @param isPart whether the rest of their source transaction follows before the commit
   */
  public void beginWrite(int rows, int reads, boolean isPart) {
    lock();
    boolean empty = names().isEmpty();
    startedEmpty = isWriting ? startedEmpty : empty;
    isWriting = true;
    firstAdded = 0;
    ignoresDeferrable = isPart && empty;
    isOfLargeSnapshot = reads > FEW_ROWS;
    hasWrittenSinceDrain |= rows > 0;
    streamedSinceDrain += Math.max(0, rows - reads);
  }

  /** Waits for this connection's turn at the mirrors that have foreign keys. */
  public void lock() {
    db.lock("foreign keys " + options.connector());
  }

  /**
   * A foreign key that Pawl cannot follow is left to PostgreSQL, and so is a cascade into the
   * user's own rows.
   */
  public PendingTable of(Table table) {
    Predicate<ForeignKey> counts =
        key -> key.readable() && !(key.deferrable() && ignoresDeferrable);
    List<TableName> mirrors =
        table.referrers().stream().anyMatch(ForeignKey::actsOnDelete)
            ? TableRegistry.built(db, options.connector())
            : List.of();
    return new PendingTable(
        db,
        table,
        table.references().stream()
            .filter(counts)
            .filter(key -> PendingTable.hasAll(table, key.childColumns()))
            .toList(),
        table.referrers().stream()
            .filter(counts)
            .filter(key -> !key.actsOnDelete() || mirrors.contains(key.child()))
            .toList());
  }

  /** Is called before rows are added to a mirror's waiting ones. */
  public void noteAdding(Table table) {
    long next =
        db.number(
            "WITH noted AS (INSERT INTO pawl.pending VALUES (?) ON CONFLICT DO NOTHING) SELECT nextval('pawl.pending_seq')",
            table.id);
    firstAdded = firstAdded == 0 ? next : firstAdded;
  }

  /**
   * Moves in what the write's own rows let in of each other. A refusal is then the write's. In a
   * large snapshot few of them would, so they are left for later.
   */
  public void endWrite() {
    if (firstAdded > 0 && !isOfLargeSnapshot) {
      new Drain(db, tables(), Drain.Range.upTo(Trouble.NONE).between(firstAdded, Long.MAX_VALUE))
          .run();
    }
  }

  /**
   * Tries the waiting rows at the end of a transaction that wrote. Many are tried only once half as
   * many changes have been streamed, so that no batch pays for them all again.
   *
   * @param always whether readers must see all that can be written
   */
  public void finish(boolean always) {
    ignoresDeferrable = false;
    if (!isWriting) {
      return;
    }
    List<PendingTable> tables = tables();
    anyWaited = !tables.isEmpty();
    long worthTrying = FEW_ROWS + 2 * streamedSinceDrain;
    if (always || count(tables, worthTrying) < worthTrying) {
      tryAll(tables, Trouble.NONE);
    }
  }

  /** The rows that wait, if this transaction brought them all. */
  public Set<Long> stuckByThisTransaction() {
    return isWriting && startedEmpty && anyWaited ? stuck() : Set.of();
  }

  @Override
  public boolean anyWaited() {
    return anyWaited;
  }

  @Override
  public boolean anyUntried() {
    return anyWaited && hasWrittenSinceDrain;
  }

  @Override
  public Optional<String> drain(boolean alsoRejected) {
    ignoresDeferrable = false;
    anyWaited = !names().isEmpty();
    if (!anyWaited) {
      return Optional.empty();
    }
    lock();
    List<PendingTable> tables = tables();
    return tryAll(tables, alsoRejected ? Trouble.SET_ASIDE : Trouble.REFUSED).stream()
        .map(table -> table.table().name.toString())
        .reduce((some, next) -> some + ", " + next)
        .map(
            names ->
                "the rows that a foreign key needs, before rows of " + names + " can be written");
  }

  /** Returns the tables that still have rows which are not set aside. */
  private List<PendingTable> tryAll(List<PendingTable> tables, Trouble most) {
    hasWrittenSinceDrain = false;
    streamedSinceDrain = 0;
    if (!tables.isEmpty() && !isolating(tables, Drain.Range.upTo(most)).isEmpty()) {
      // Halving has parted rows that can only go in together.
      isolating(tables, Drain.Range.upTo(Trouble.NONE));
    }
    List<PendingTable> waiting = new ArrayList<>();
    for (PendingTable table : tables) {
      RefusedRows.forgetAppliedSince(table);
      if (count(List.of(table), 1) > 0) {
        waiting.add(table);
      } else {
        db.update(
            "DELETE FROM pawl.pending WHERE table_id = ? AND NOT EXISTS (SELECT FROM %s WHERE _pawl_seq > 0)"
                .formatted(table.sql()),
            table.table().id);
      }
    }
    anyWaited = !waiting.isEmpty();
    return waiting;
  }

  /**
   * Drains a range, halving it down to the rows that the target refuses. Returns why it did, by
   * row.
   */
  private Map<Long, String> isolating(List<PendingTable> tables, Drain.Range range) {
    db.update("SET CONSTRAINTS ALL IMMEDIATE");
    Map<Long, String> refused = new TreeMap<>();
    Deque<Drain.Range> left = new ArrayDeque<>(List.of(range));
    while (!left.isEmpty()) {
      Drain drain = new Drain(db, tables, left.pop());
      String why = drain.isEmpty() ? null : whyRefused(tables, drain);
      Drain.Range extent = drain.extent();
      if (why != null && extent.first() == extent.last()) {
        refused.put(extent.first(), why);
      } else if (why != null) {
        long middle = (extent.first() + extent.last()) >>> 1;
        left.push(extent.between(middle + 1, extent.last()));
        left.push(extent.between(extent.first(), middle));
      }
    }
    mark(
        tables,
        refused.keySet(),
        "CASE _pawl_trouble WHEN %1$s THEN %1$s ELSE %2$s END"
            .formatted(Trouble.SET_ASIDE.code, Trouble.REFUSED.code));
    return refused;
  }

  private @Nullable String whyRefused(List<PendingTable> tables, Drain drain) {
    Supplier<Drain> work =
        () -> {
          drain.run();
          return drain;
        };
    boolean runsUserCode = tables.stream().anyMatch(table -> table.table().runsUserCode());
    try {
      DefaultPartition.supplying(
          db,
          options.connector(),
          () -> db.inSavepoint(runsUserCode ? () -> db.withDefaultPlanner(work) : work));
      return null;
    } catch (SqlFailure e) {
      if (!e.isLasting()) {
        throw e;
      }
      return e.getMessage();
    } catch (StopException e) {
      if (e.stop().awaits() == Stop.Awaits.A_LOCK) {
        throw e;
      }
      return e.stop().problem();
    }
  }

  private void mark(List<PendingTable> tables, Set<Long> rows, String trouble) {
    for (PendingTable table : rows.isEmpty() ? List.<PendingTable>of() : tables) {
      db.update(
          "UPDATE %1$s SET _pawl_trouble = %2$s WHERE _pawl_seq = ANY (?) AND _pawl_trouble <> %2$s"
              .formatted(table.sql(), trouble),
          (Object) rows.toArray(Long[]::new));
    }
  }

  @Override
  public Set<Long> stuck() {
    List<PendingTable> tables = tables();
    return tables.isEmpty()
        ? Set.of()
        : Set.copyOf(new Drain(db, tables, Drain.Range.upTo(Trouble.REFUSED)).stuck(MAX_FORCED));
  }

  @Override
  public List<Stop> force(Set<Long> rows) {
    lock();
    List<PendingTable> tables = rows.isEmpty() ? List.of() : tables();
    if (tables.isEmpty()) {
      return List.of();
    }
    mark(tables, rows, Integer.toString(Trouble.OVERDUE.code));
    Map<Long, String> refused =
        isolating(tables, new Drain.Range(0, Long.MAX_VALUE, Trouble.OVERDUE, Trouble.OVERDUE));
    List<Stop> stops =
        tables.stream()
            .flatMap(table -> RefusedRows.report(table, refused, options).stream())
            .toList();
    if (options.tolerant()) {
      mark(tables, refused.keySet(), Integer.toString(Trouble.SET_ASIDE.code));
    }
    tryAll(tables, Trouble.NONE);
    return stops;
  }

  /** Counts the rows that are not set aside, up to a limit in each table. */
  private long count(List<PendingTable> tables, long limit) {
    return tables.stream()
        .mapToLong(
            table ->
                db.number(
                    "SELECT count(*) FROM (SELECT FROM %s WHERE _pawl_seq > 0 AND _pawl_trouble < ? LIMIT ?) AS waiting"
                        .formatted(table.sql()),
                    Trouble.SET_ASIDE.code,
                    limit))
        .sum();
  }

  private List<TableName> names() {
    return TableRegistry.withPendingRows(db, options.connector());
  }

  private List<PendingTable> tables() {
    List<TableName> names = names();
    return names.isEmpty()
        ? List.of()
        : loader.apply(names).stream()
            .filter(table -> table.pending != null)
            .map(this::of)
            .toList();
  }
}
