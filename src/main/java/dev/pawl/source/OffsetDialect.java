package dev.pawl.source;

/** Any source whose positions Pawl does not know. Its changes are ordered by Kafka offset. */
enum OffsetDialect implements SourceDialect {
  INSTANCE;

  @Override
  public SourceStamp stamp(SourceBlock block, Operation operation, long offset) {
    return SourceStamp.of(Position.of(0, 0, 0, offset + 1), block.time());
  }
}
