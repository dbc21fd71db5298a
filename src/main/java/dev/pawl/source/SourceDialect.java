package dev.pawl.source;

import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** How one kind of source describes a change. To add a source, add a dialect to {@link #of}. */
public interface SourceDialect extends SourceTraits {

  /** The fields that a flattened record needs, for a message. */
  String FLATTENED_FIELDS =
      "add.fields=op,db,schema,table,lsn,sequence,txId,snapshot,source.ts_us (for MySQL op,db,table,file,pos,server_id,snapshot,source.ts_us)";

  /** Stands in for a record that does not name its source, such as a null value. */
  static SourceDialect unknown() {
    return OffsetDialect.INSTANCE;
  }

  /** A flattened record may lack `connector`, and is then known by its position's fields. */
  static SourceDialect of(SourceBlock block) {
    return switch (block.text("connector")) {
      case "postgresql" -> PostgresDialect.INSTANCE;
      case "mysql", "mariadb" -> BinlogDialect.INSTANCE;
      case "" -> block.get("file") != null ? BinlogDialect.INSTANCE : PostgresDialect.INSTANCE;
      default -> OffsetDialect.INSTANCE;
    };
  }

  /** Whether a flattened record has any of the fields by which a dialect can be chosen. */
  static boolean recognises(SourceBlock block) {
    return Stream.of("lsn", "sequence", "pos", "connector")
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
      SourceBlock block, SourceStamp stamp, Operation operation, long order, long handledAt) {
    return null;
  }
}
