package dev.pawl.postgres.table;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.rule.Version;

/** Tells the record that a version came from, by its partition's origin and its offset. */
record Provenance(int origin, long offset) {
  static Provenance of(Version version) {
    return new Provenance(version.origin(), version.offset());
  }

  static Provenance of(PlacedChange placed) {
    return new Provenance(placed.origin(), placed.record().offset());
  }
}
