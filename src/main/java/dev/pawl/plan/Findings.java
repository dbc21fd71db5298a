package dev.pawl.plan;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Doubt;
import dev.pawl.rule.Suspicion;
import dev.pawl.rule.Version;
import dev.pawl.schema.RowMapping;
import dev.pawl.source.Operation;
import java.util.Collection;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/** What one pass over a table's changes has found that bears on whether it equals its source. */
public final class Findings {
  private final Map<Doubt, Doubt.Evidence> doubts = new EnumMap<>(Doubt.class);
  private final Map<Suspicion.Subject, Suspicion> raised = new LinkedHashMap<>();
  private final Set<Suspicion.Subject> explained = new LinkedHashSet<>();
  private final Set<KeyPlan> toReadAgain = new LinkedHashSet<>();

  void add(Doubt.Evidence evidence) {
    doubts.put(evidence.doubt(), evidence);
  }

  /** Notes a change of a key, whether or not it applies to its version. */
  void watch(Version version, PlacedChange placed, int source, boolean applies) {
    Suspicion.Subject subject = Suspicion.explainedBy(version, placed, applies);
    if (subject != null) {
      explain(subject);
    }
    if (placed.op() == Operation.DELETE && placed.traits().sendsDocuments() && !placed.isReplay()) {
      explain(Suspicion.Subject.of(Doubt.MISSING_DOCUMENT, placed));
    }
    Suspicion suspicion = applies ? Suspicion.raisedBy(version, placed, source) : null;
    if (suspicion != null) {
      raised.putIfAbsent(suspicion.subject(), suspicion);
    }
  }

  private void explain(Suspicion.Subject subject) {
    raised.remove(subject);
    explained.add(subject);
  }

  /** Notes an update that has no row, which is normal if a delete follows. */
  void awaitDelete(PlacedChange update, int source) {
    if (!update.isReplay()) {
      Suspicion suspicion = Suspicion.ofLackingRow(update, source);
      raised.putIfAbsent(suspicion.subject(), suspicion);
    }
  }

  /** Notes a row that is written from a record of some shape. */
  void watch(RowMapping mapping, PlacedChange placed) {
    for (Doubt.Evidence evidence : mapping.doubts()) {
      add(evidence.at(placed.position()));
    }
  }

  /** Notes a change that is {@link Verdict.Unplaced}. */
  void passOver(PlacedChange placed) {
    add(Doubt.PRUNED_KEY.seen().at(placed.position()));
  }

  void readAgain(KeyPlan key, PlacedChange placed) {
    toReadAgain.add(key);
    add(Doubt.HIDDEN_VALUE.seen().at(placed.position()));
  }

  public Collection<Doubt.Evidence> doubts() {
    return doubts.values();
  }

  public Collection<Suspicion> raised() {
    return raised.values();
  }

  /** Earlier batches may have raised these. */
  public Set<Suspicion.Subject> explained() {
    return explained;
  }

  public Set<KeyPlan> toReadAgain() {
    return toReadAgain;
  }
}
