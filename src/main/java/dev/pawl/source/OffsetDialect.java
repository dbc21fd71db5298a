package dev.pawl.source;

/** A record without a position that Pawl knows. Its change is ordered by Kafka offset. */
enum OffsetDialect implements SourceDialect {
  TIMED,

  /** The time at which the record was sent stands in for the source's. */
  UNTIMED;

  @Override
  public boolean hasSourceTimes() {
    return this == TIMED;
  }

  @Override
  public SourceStamp stamp(SourceBlock block, Operation operation, long offset) {
    return SourceStamp.byOffset(offset, this == TIMED ? block.time() : block.handledAt());
  }
}
