package dev.pawl.plan;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Column;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Change;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.Doubt;
import dev.pawl.model.OrStop;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.TableName;
import dev.pawl.rule.HistoryEffect;
import dev.pawl.rule.KeyChangePairing;
import dev.pawl.rule.MissedChanges;
import dev.pawl.rule.OrderingRule;
import dev.pawl.rule.Repair;
import dev.pawl.rule.Spellings;
import dev.pawl.rule.ToastFiller;
import dev.pawl.rule.UnchangedValueResolver;
import dev.pawl.rule.Verdict;
import dev.pawl.rule.Version;
import dev.pawl.schema.RowMapping;
import dev.pawl.schema.ShapeMapper;
import dev.pawl.schema.SourceTable;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One table's share of a batch: finds each change's key, and runs the rule on it. */
final class TablePlanner {
  private static final int[] NO_PLACES = {};

  /**
   * A change with its key, and the mapping of its row if it has one. A truncate has neither, and a
   * table may have no key.
   */
  record Bound(
      TablePlanner table,
      PlacedChange placed,
      Source source,
      @Nullable KeyPlan key,
      @Nullable RowMapping mapping) {}

  /** One source table's mappings and rule. */
  record Source(ShapeMapper mapper, OrderingRule rule) {}

  private final TableSchema schema;
  private final boolean isMerged;
  private final boolean lacksKey;
  private final boolean repairs;
  private final boolean keysMove;
  private boolean belowPruned;
  private boolean hasOnlyReads = true;
  private final IdentityHashMap<ShapeMapper, Source> sources = new IdentityHashMap<>();
  private final Set<Position> places = new HashSet<>();
  private final ToastFiller toast;
  private final Map<List<@Nullable String>, KeyPlan> keys;
  private final Set<RowMapping> mappings = new HashSet<>();
  private final Set<Integer> doubtfulColumns = new TreeSet<>();
  private final List<Position> keyChanges = new ArrayList<>();
  private final List<PlacedChange> incomplete = new ArrayList<>();
  private final Spellings spellings = new Spellings();
  private VersionRead.Result stored = VersionRead.Result.ofSeen(List.of());

  /** These belong to one pass over the batch. */
  private final List<PlacedChange> decided = new ArrayList<>();

  private UnchangedValueResolver resolver;
  private Findings findings = new Findings();
  private LedgerPlanner ledger;
  private TableWrite.@Nullable Truncate truncate;
  private int applied;

  TablePlanner(TableSchema schema, int changes, BatchPlanner.Options options) {
    repairs = options.repairs();
    keysMove = schema.keysMove();
    this.schema = schema;
    keys = new LinkedHashMap<>(2 * changes);
    isMerged = schema.state().grouping() == ChangeSource.Grouping.MERGED;
    lacksKey = schema.state().lacksKey();
    ledger = new LedgerPlanner(schema, List.of(), findings);
    toast =
        new ToastFiller(
            schema.name(),
            schema.columns().stream().map(Column::name).toList(),
            schema.columns().stream().map(Column::type).toList(),
            options.doubtfulNull());
    resolver =
        new UnchangedValueResolver(toast, new KeyChangePairing(Map.of()), new MissedChanges());
  }

  /** Finds a change's key, and notes what will have to be read for it. */
  OrStop<Bound> bind(PlacedChange placed) {
    Change change = placed.change();
    ShapeMapper mapper =
        change.source() != null
            ? schema.mapperOf(change.source())
            : schema.mapperOfNull(placed.record().partition().topic(), change.key().shape());
    if (mapper == null) {
      return OrStop.stopped(TableRouter.AMBIGUOUS);
    }
    Source source = sourceOf(mapper);
    if (placed.op() == Operation.TRUNCATE) {
      return OrStop.of(new Bound(this, placed, source, null, null));
    }
    RowImage image = change.row();
    RowMapping mapping = null;
    if (image != null) {
      OrStop<RowMapping> found = mapper.find(image.shape(), placed);
      if (found.isStopped()) {
        return OrStop.stopped(found.stop());
      }
      mapping = found.value();
    }
    OrStop<RowMapping> ofKey = mapper.key(change.key().shape(), mapping);
    OrStop<@Nullable String[]> keyRow =
        ofKey.isStopped() ? OrStop.stopped(ofKey.stop()) : ofKey.value().row(change.key());
    if (keyRow.isStopped()) {
      return OrStop.stopped(keyRow.stop());
    }
    if (lacksKey) {
      mappings.add(requireNonNull(mapping));
      Optional.ofNullable(LedgerPlanner.seen(placed, mapper.number()))
          .ifPresent(seen -> places.add(seen.identity().place()));
      return OrStop.of(new Bound(this, placed, source, null, mapping));
    }
    KeyPlan key = keyOf(keyRow.value());
    mappings.add(ofKey.value());
    noteNeeds(placed, key, mapping);
    return OrStop.of(new Bound(this, placed, source, key, mapping));
  }

  boolean isFor(TableName name) {
    return schema.name().equals(name);
  }

  boolean isFedBy(String topic) {
    return schema.registration().topics().contains(topic);
  }

  private Source sourceOf(ShapeMapper mapper) {
    Source source = sources.get(mapper);
    if (source == null) {
      SourceTable stored = schema.state().source(mapper.number());
      source =
          new Source(
              mapper,
              new OrderingRule(
                  mapper.number(),
                  stored.floor(),
                  stored.swept(),
                  isMerged,
                  schema.keyHasSpellings()));
      sources.put(mapper, source);
    }
    return source;
  }

  private KeyPlan keyOf(@Nullable String[] row) {
    List<@Nullable String> values =
        schema.key().size() == 1
            ? Collections.singletonList(row[schema.key().get(0).index()])
            : Arrays.asList(row);
    return keys.computeIfAbsent(values, absent -> new KeyPlan(row));
  }

  private void noteNeeds(PlacedChange placed, KeyPlan key, @Nullable RowMapping mapping) {
    Change change = placed.change();
    RowImage after = change.after();
    hasOnlyReads &= placed.op() == Operation.READ && !placed.isReplay();
    belowPruned = belowPruned || schema.state().pruned().areAbove(placed);
    if (movesRow(placed)) {
      key.wantValues();
    }
    if (change.keyChange()) {
      keyChanges.add(KeyChangePairing.placeOf(placed));
    }
    if (after == null ? change.keyChange() : RowImage.hasUnchanged(after.values())) {
      incomplete.add(placed);
    }
    if (mapping == null || after == null) {
      return;
    }
    mappings.add(mapping);
    if (mapping.hidesToast() && UnchangedValueResolver.mayHideToast(placed)) {
      OrStop<@Nullable String[]> row = mapping.row(after);
      for (int place : row.isStopped() ? NO_PLACES : mapping.doubtfulPlaces(row.value())) {
        key.noteDoubtfulNull();
        doubtfulColumns.add(place);
      }
    }
  }

  /** Whether the stored row may go on under another key, or behind the one that is inserted. */
  private static boolean movesRow(PlacedChange placed) {
    return !placed.isReplay()
        && (placed.op() == Operation.DELETE
            ? placed.change().keyChange()
            : placed.op() == Operation.CREATE && placed.change().stamp().txId() != 0);
  }

  boolean hasKeys() {
    return !keys.isEmpty() || !places.isEmpty();
  }

  /** A mirror can have a row that has no version, which no insert would bring to light. */
  VersionRead versionRead(boolean mayAssumeNew) {
    return new VersionRead(
        schema.name(),
        keys.values().stream().map(KeyPlan::keyRow).toList(),
        doubtfulColumns,
        keyChanges,
        incomplete,
        places,
        belowPruned,
        mayAssumeNew
            && hasOnlyReads
            && !schema.state().mirror()
            && incomplete.isEmpty()
            && !belowPruned);
  }

  boolean assumesNewKeys() {
    return stored.isAssumed();
  }

  boolean writesEveryKey() {
    return keys.values().stream().noneMatch(key -> key.steps().isEmpty());
  }

  void learn(VersionRead.Result result) {
    stored = result;
    int i = 0;
    for (KeyPlan key : keys.values()) {
      VersionRead.Found found = result.versions()[i++];
      if (found != null) {
        key.learn(found);
      }
    }
  }

  /** Returns null if the rule has every value that it has asked for. */
  @Nullable ValueRead valueRead() {
    List<@Nullable String[]> lacking =
        keys.values().stream().filter(KeyPlan::lacksValues).map(KeyPlan::keyRow).toList();
    return lacking.isEmpty() && spellings.wanted().isEmpty()
        ? null
        : new ValueRead(schema.name(), lacking, spellings.wanted());
  }

  void learn(ValueRead.Result result) {
    Iterator<@Nullable String[]> rows = result.rows().iterator();
    keys.values().stream()
        .filter(KeyPlan::lacksValues)
        .toList()
        .forEach(key -> key.learnValues(rows.next()));
    spellings.learn(result.spellings());
  }

  /** Forgets what an earlier pass decided. */
  void startPass() {
    if (applied > 0) {
      keys.values().forEach(key -> key.steps().clear());
    }
    decided.clear();
    findings = new Findings();
    ledger = new LedgerPlanner(schema, stored.seen(), findings);
    truncate = null;
    applied = 0;
    MissedChanges missed = new MissedChanges();
    stored.rejected().forEach(missed::add);
    stored.unapplied().forEach(missed::add);
    resolver = new UnchangedValueResolver(toast, new KeyChangePairing(stored.parked()), missed);
  }

  /** What this pass has found missing, besides what is stored. */
  MissedChanges missed() {
    return resolver.missed();
  }

  /** Decides one change. Returns null unless it is refused, and then it has left no trace. */
  @Nullable Stop decide(Bound bound) {
    PlacedChange placed = bound.placed();
    KeyPlan key = bound.key();
    Stop stop;
    if (placed.change().lacksRow()) {
      findings.awaitDelete(placed, bound.source().mapper().number());
      stop = null;
    } else if (key != null) {
      stop = decideKey(bound, key);
    } else if (lacksKey && ledger.isCovered(placed, bound.source().mapper().number())) {
      stop = null;
    } else {
      stop =
          bound.mapping() != null
              ? ledger.decide(placed, bound.source(), bound.mapping())
              : decideTruncate(bound);
    }
    if (stop == null) {
      decided.add(placed);
    }
    return stop;
  }

  private @Nullable Stop decideTruncate(Bound bound) {
    Verdict verdict =
        leavingEditsToRepair(bound.source().rule().judgeTruncate(bound.placed()), bound.placed());
    if (verdict instanceof Verdict.Applies) {
      truncate = new TableWrite.Truncate(bound.placed(), bound.source().mapper().number());
      applied++;
    }
    return verdict instanceof Verdict.Refused refused ? refused.stop() : null;
  }

  private @Nullable Stop decideKey(Bound bound, KeyPlan key) {
    PlacedChange placed = bound.placed();
    OrderingRule rule = bound.source().rule();
    int source = bound.source().mapper().number();
    Verdict verdict =
        leavingEditsToRepair(
            schema
                .state()
                .pruned()
                .correct(
                    judge(placed, bound.source(), key),
                    key.latest(),
                    placed,
                    schema.state().shardOf(source),
                    keysMove || stored.hasGrown()),
            placed);
    Repair repair = key.latest().repair() == 0 ? null : stored.repairs().get(key.latest().repair());
    boolean isCovered = repair != null && repair.covers(placed);
    Version next;
    if (verdict instanceof Verdict.Applies) {
      OrStop<Version> version =
          isCovered
              ? covered(bound, key.latest(), requireNonNull(repair))
              : next(placed, rule, key, bound.mapping());
      if (version.isStopped()) {
        return version.stop();
      }
      next = version.value();
    } else if (verdict instanceof Verdict.Erases) {
      next = rule.erased(key.latest(), placed);
    } else if (verdict instanceof Verdict.Twin) {
      next = rule.withTwin(key.latest(), placed);
    } else if (verdict instanceof Verdict.Refused refused) {
      return refused.stop();
    } else if (verdict instanceof Verdict.Unplaced) {
      findings.passOver(placed);
      return null;
    } else {
      findings.watch(key.latest(), placed, source, false);
      return null;
    }
    findings.watch(key.latest(), placed, source, !isCovered && verdict instanceof Verdict.Applies);
    key.steps().add(new KeyPlan.Step(next, placed.time(), effect(placed, key, next)));
    applied++;
    return null;
  }

  /**
   * Any restart replays a few records, so an edit that one of them meets must not stop a connector
   * that can repair it.
   */
  private Verdict leavingEditsToRepair(Verdict verdict, PlacedChange placed) {
    if (repairs && Verdict.isUnseenReplay(verdict)) {
      findings.add(
          Doubt.MISSED_CHANGES
              .about("a replayed record is newer than the table")
              .at(placed.position()));
      return Verdict.IGNORED;
    }
    return verdict;
  }

  private static Verdict judge(PlacedChange placed, Source source, KeyPlan key) {
    Version stored = key.stored();
    long checkpoint = placed.checkpoint().next();
    if (stored.origin() == placed.origin()
        && stored.offset() >= Math.max(checkpoint, placed.record().offset())
        && stored.highest().epoch() >= placed.position().epoch()) {
      return new Verdict.Refused(
          new Stop(
              StopCode.TARGET_AHEAD_OF_CHECKPOINT,
              "a stored version came from offset "
                  + stored.offset()
                  + ", and the checkpoint is at "
                  + checkpoint,
              "restore the tables and schema pawl from one backup, or run `pawl accept` to read everything from the checkpoint again"));
    }
    RowImage after = placed.change().after();
    return source
        .rule()
        .judge(
            key.latest(),
            placed,
            after != null && source.mapper().mayDifferFromItsFirstCopy(placed, after.shape()));
  }

  /**
   * A value is looked at only once its change applies, so that a stale record is never a bad one.
   */
  private OrStop<Version> next(
      PlacedChange placed, OrderingRule rule, KeyPlan key, @Nullable RowMapping mapping) {
    Version version = key.latest();
    Change change = placed.change();
    Stop stop = change.valueError();
    @Nullable String[] row = null;
    if (stop == null && mapping != null && change.after() != null) {
      OrStop<@Nullable String[]> filled = afterImage(placed, key, mapping, change.after());
      stop = filled.isStopped() ? filled.stop() : null;
      row = filled.isStopped() ? null : filled.value();
    } else if (stop == null && placed.op() == Operation.DELETE && change.keyChange()) {
      stop = resolver.handOver(placed, version);
    }
    return stop != null
        ? OrStop.stopped(stop)
        : OrStop.of(
            rule.next(
                version, placed, row, candidate -> isBeforeImage(change, mapping, candidate)));
  }

  /** A change that a repair has seen brings only the values that the repair did not read. */
  private OrStop<Version> covered(Bound bound, Version version, Repair repair) {
    PlacedChange placed = bound.placed();
    RowImage after = placed.change().after();
    @Nullable String[] row = version.row();
    if (row != null && after != null && placed.change().valueError() == null) {
      OrStop<@Nullable String[]> sent = requireNonNull(bound.mapping()).row(after);
      row = row.clone();
      for (Column column : sent.isStopped() ? List.<Column>of() : schema.columns()) {
        String value = sent.value()[column.index()];
        if (!repair.columns().contains(column.name()) && !RowImage.UNCHANGED.equals(value)) {
          row[column.index()] = value;
        }
      }
    }
    if (placed.change().keyChange()) {
      resolver.passOver(placed);
    }
    return OrStop.of(bound.source().rule().covered(version, placed, row));
  }

  private OrStop<@Nullable String[]> afterImage(
      PlacedChange placed, KeyPlan key, RowMapping mapping, RowImage after) {
    OrStop<@Nullable String[]> sent = mapping.row(after);
    if (sent.isStopped()) {
      return sent;
    }
    boolean inDoubt = mapping.hidesToast() && UnchangedValueResolver.mayHideToast(placed);
    OrStop<@Nullable String[]> filled =
        resolver.fill(
            placed,
            sent.value(),
            inDoubt ? mapping.doubtfulPlaces(sent.value()) : NO_PLACES,
            key.latest());
    if (!filled.isStopped()) {
      findings.watch(mapping, placed);
      if (inDoubt && toast.mustBeReadAgain(sent.value(), filled.value())) {
        findings.readAgain(key, placed);
      }
    }
    return filled;
  }

  private boolean isBeforeImage(
      Change change, @Nullable RowMapping mapping, @Nullable String[] candidate) {
    RowImage before = change.before();
    if (before == null || mapping == null || !before.shape().equals(mapping.shape())) {
      return false;
    }
    OrStop<@Nullable String[]> row = mapping.row(before);
    return !row.isStopped() && spellings.sameRow(row.value(), candidate);
  }

  private HistoryEffect effect(PlacedChange placed, KeyPlan key, Version next) {
    if (!schema.state().logs(placed)) {
      return HistoryEffect.NONE;
    }
    if (key.steps().isEmpty()) {
      return HistoryEffect.afterStored(key.stored(), next);
    }
    HistoryEffect effect = HistoryEffect.between(key.latest(), next, key.stored(), spellings);
    if (effect == null) {
      // The batch is decided again once the values are here, so this answer is never written.
      key.wantValues();
    }
    return Objects.requireNonNullElse(effect, HistoryEffect.CHANGES);
  }

  TableWrite write() {
    return new TableWrite(
        schema.name(),
        decided,
        applied + ledger.entries.size(),
        keys.values().stream().filter(key -> !key.steps().isEmpty()).toList(),
        ledger.entries,
        findings,
        truncate,
        resolver.keyChanges(),
        mappings.stream().flatMap(mapping -> mapping.casts().stream()).collect(Collectors.toSet()));
  }
}
