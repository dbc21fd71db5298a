package dev.pawl.source;

/**
 * MongoDB. Only a resume token orders its changes, and no record has one, so they are ordered by
 * Kafka offset. The documents of reads and updates are looked up some time after their change.
 */
enum MongoDialect implements SourceDialect {
  INSTANCE;

  @Override
  public Feed feed(SourceBlock block) {
    return new Feed(block.text("name"), block.text("db"), "", block.text("collection"), "");
  }

  @Override
  public SourceStamp stamp(SourceBlock block, Operation operation, long offset) {
    return SourceStamp.byOffset(offset, block.time()).lookedUpAt(block.handledAt());
  }

  @Override
  public boolean sendsDocuments() {
    return true;
  }

  @Override
  public boolean sendsPlaceholders() {
    return false;
  }
}
