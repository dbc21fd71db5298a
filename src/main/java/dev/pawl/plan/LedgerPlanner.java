package dev.pawl.plan;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Doubt;
import dev.pawl.model.OrStop;
import dev.pawl.model.Stop;
import dev.pawl.rule.RepeatFilter;
import dev.pawl.rule.Verdict;
import dev.pawl.rule.Version;
import dev.pawl.schema.RowMapping;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.EventIdentity;
import dev.pawl.source.Operation;
import dev.pawl.source.ReadPoint;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One pass over the changes of a table without a key. They have no versions to be judged against,
 * so each becomes an entry unless it is a replay, a repeat or below a truncate.
 */
final class LedgerPlanner {
  private final TableSchema schema;
  private final RepeatFilter repeats = new RepeatFilter();
  private final IdentityHashMap<RowMapping, List<String>> layouts = new IdentityHashMap<>();
  final List<LedgerEntry> entries = new ArrayList<>();
  private final Findings findings;

  LedgerPlanner(TableSchema schema, List<RepeatFilter.Seen> stored, Findings findings) {
    this.findings = findings;
    this.schema = schema;
    stored.forEach(repeats::add);
  }

  /** Returns null if the change has no identity by which a repeat would show. */
  static RepeatFilter.@Nullable Seen seen(PlacedChange placed, int source) {
    EventIdentity identity = placed.change().identity();
    return identity == null ? null : RepeatFilter.Seen.of(placed, source, identity);
  }

  /** Whether a repair has counted a change, or a truncate, that was still on its way. */
  boolean isCovered(PlacedChange placed, int source) {
    ReadPoint repaired = schema.state().repairedAt(source);
    return repaired != null
        && (placed.op() == Operation.READ
            ? repaired.followsRead(placed.position(), placed.time())
            : repaired.sawChange(placed.position(), placed.time(), placed.change().stamp().txId()));
  }

  /** Returns null unless the change is refused. */
  @Nullable Stop decide(PlacedChange placed, TablePlanner.Source source, RowMapping mapping) {
    Verdict verdict =
        placed.isReplay() ? Verdict.IGNORED : source.rule().judge(Version.UNKNOWN, placed, true);
    if (verdict instanceof Verdict.Refused refused) {
      return refused.stop();
    }
    if (verdict instanceof Verdict.Ignored) {
      return null;
    }
    if (placed.op() == Operation.READ && placed.change().stamp().snapshot() == null) {
      findings.add(Doubt.UNPLACED_SNAPSHOT.seen());
      return null;
    }
    RepeatFilter.Seen seen = seen(placed, source.mapper().number());
    RepeatFilter.Answer answer =
        seen == null
            ? RepeatFilter.Answer.NEW
            : repeats.judge(
                seen, source.mapper().mayDifferFromItsFirstCopy(placed, mapping.shape()));
    if (answer.isGuess()) {
      findings.add(Doubt.AMBIGUOUS_REPEAT.seen());
    }
    if (answer.isRepeat()) {
      return null;
    }
    Verdict ofPruned =
        placed.op() == Operation.READ
            ? verdict
            : schema
                .state()
                .pruned()
                .correctKeyless(verdict, placed, schema.state().shardOf(source.mapper().number()));
    if (ofPruned instanceof Verdict.Unplaced) {
      findings.passOver(placed);
    }
    if (!Verdict.findsChangeNew(ofPruned)) {
      return null;
    }
    Stop valueError = placed.change().valueError();
    OrStop<@Nullable String[]> row =
        valueError != null
            ? OrStop.stopped(valueError)
            : mapping.row(requireNonNull(placed.change().row()));
    if (row.isStopped()) {
      return row.stop();
    }
    Optional.ofNullable(seen).ifPresent(repeats::add);

    if (placed.op() != Operation.DELETE) {
      findings.watch(mapping, placed);
    }
    entries.add(
        new LedgerEntry(
            placed,
            source.mapper().number(),
            row.value(),
            layouts.computeIfAbsent(
                mapping, absent -> mapping.layout(schema.state().shardColumns())),
            seen == null ? null : seen.identity(),
            verdict instanceof Verdict.Erases));
    return null;
  }
}
