package dev.pawl.source;

import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How one kind of source describes a change. To add a source, add a dialect to {@link #of}. */
public interface SourceDialect extends SourceTraits {

  /** The fields that a flattened record needs, for a message. */
  String FLATTENED_FIELDS =
      "add.fields=op,db,schema,table,lsn,sequence,txId,snapshot,source.ts_us (for MySQL op,db,table,file,pos,server_id,gtid,snapshot,source.ts_us; docs/sources.md has the others)";

  /** Stands in for a record that does not name its source, such as a null value. */
  static SourceDialect unknown() {
    return OffsetDialect.TIMED;
  }

  /** For a record that has no position. */
  static SourceDialect byOffset(SourceBlock block) {
    return block.time() == 0 ? OffsetDialect.UNTIMED : OffsetDialect.TIMED;
  }

  /** A flattened record may lack `connector`, and is then known by its position's fields. */
  static SourceDialect of(SourceBlock block) {
    return switch (block.text("connector")) {
      case "postgresql" -> PostgresDialect.INSTANCE;
      case "mysql", "mariadb" -> BinlogDialect.INSTANCE;
      case "sqlserver" ->
          block.get("commit_lsn") != null || block.isIncremental()
              ? SqlServerDialect.INSTANCE
              : byOffset(block);
      case "oracle" -> OracleDialect.hasPosition(block) ? OracleDialect.INSTANCE : byOffset(block);
      case "mongodb" -> MongoDialect.INSTANCE;
      case "" -> byFields(block);
      default -> byOffset(block);
    };
  }

  private static SourceDialect byFields(SourceBlock block) {
    if (block.get("commit_lsn") != null) {
      return SqlServerDialect.INSTANCE;
    }
    if (OracleDialect.hasPosition(block)) {
      return OracleDialect.INSTANCE;
    }
    return block.get("file") != null ? BinlogDialect.INSTANCE : PostgresDialect.INSTANCE;
  }

  /** Whether a flattened record has any of the fields by which a dialect can be chosen. */
  static boolean recognises(SourceBlock block) {
    return Stream.of("lsn", "sequence", "pos", "commit_lsn", "scn", "connector")
        .anyMatch(name -> block.get(name) != null);
  }

  default Feed feed(SourceBlock block) {
    return new Feed(
        block.text("name"),
        block.text("db"),
        block.text("schema"),
        block.text("table"),
        logName(block));
  }

  /** See {@link Feed#logName}. */
  default String logName(SourceBlock block) {
    return "";
  }

  /** Returns null if the block lacks a position. {@code offset} is the record's in Kafka. */
  @Nullable SourceStamp stamp(SourceBlock block, Operation operation, long offset);

  /**
   * Returns null if nothing shows a repeat. {@code order} is the change's number in its
   * transaction, or -1.
   */
  default @Nullable EventIdentity identity(
      SourceBlock block, SourceStamp stamp, Operation operation, long order) {
    return null;
  }

  /** Whether the create of a changed key may lack large values, which its delete must hand over. */
  default boolean pairsKeyChanges(SourceBlock block) {
    return false;
  }

  /** A table's name as Debezium's transaction records spell it. */
  default String dataCollection(Feed feed) {
    return feed.dataCollection();
  }
}
