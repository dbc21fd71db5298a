package dev.pawl.debezium;

import dev.pawl.core.Change;
import dev.pawl.core.Code;
import dev.pawl.core.Position;
import dev.pawl.core.Source;
import dev.pawl.core.Stamp;
import dev.pawl.core.Stop;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Debezium's description of where and when a change happened, read by field name. */
@FunctionalInterface
interface SourceBlock {
  @Nullable Object get(String name);

  default String text(String name) {
    return Fields.text(get(name));
  }

  default long count(String name) {
    return Fields.count(get(name));
  }

  default Source.Kind kind() {
    return switch (text("connector")) {
      case "postgresql" -> Source.Kind.POSTGRES;
      case "mysql", "mariadb" -> Source.Kind.BINLOG;
      case "" -> get("file") != null ? Source.Kind.BINLOG : Source.Kind.POSTGRES;
      default -> Source.Kind.OTHER;
    };
  }

  /** See {@link Source#feed}. Positions in binlogs with different names cannot be compared. */
  default List<String> feed() {
    String file = text("file");
    return List.of(
        text("name"),
        text("db"),
        text("schema"),
        text("table"),
        file.substring(0, Math.max(0, file.lastIndexOf('.'))));
  }

  /** The source time in microseconds, or 0 if the record has none. */
  default long time() {
    long micros = count("ts_us");
    return micros >= 0 ? micros : Math.max(0, count("ts_ms")) * 1000;
  }

  default Stamp stamp(Source.Kind kind, Change.Op op, long offset) {
    if (kind == Source.Kind.OTHER) {
      return Stamp.of(new Position(0, 0, 0, offset + 1), time());
    }
    boolean read = op == Change.Op.READ;
    if (kind == Source.Kind.BINLOG) {
      String file = text("file");
      long number = Fields.count(file.substring(file.lastIndexOf('.') + 1));
      long pos = count("pos");
      if (number < 0 || pos < 0) {
        throw noPosition();
      }
      return new Stamp(
          new Position(0, number, pos, offset),
          time(),
          0,
          -1,
          Math.max(0, count("server_id")),
          read ? snapshot(true) : null);
    }
    String sequence = text("sequence");
    int comma = Math.max(0, sequence.indexOf(','));
    long lastCommit = digits(sequence, 0, comma);
    long own = digits(sequence, comma, sequence.length());
    if (own < 0) {
      own = count("lsn");
    }
    if (own < 0 && lastCommit < 0) {
      throw noPosition();
    }
    // A delete comes before an upsert at one LSN.
    Position position =
        new Position(
            0,
            Math.max(lastCommit, own),
            own < 0 ? lastCommit : own,
            op == Change.Op.DELETE ? 1 : 2);
    return new Stamp(
        position,
        time(),
        read ? 0 : Math.max(0, count("txId")),
        lastCommit,
        0,
        read ? snapshot(lastCommit < 0 && comma > 0) : null);
  }

  private Stamp.@Nullable Snapshot snapshot(boolean startUp) {
    String marker = text("snapshot");
    if (marker.isEmpty() || marker.equals("incremental") || marker.equals("false")) {
      return null;
    }
    return new Stamp.Snapshot(
        startUp, marker.startsWith("first"), marker.startsWith("last"), marker.equals("last"));
  }

  /** The number in one half of a `sequence` such as [null,"26349544"], or -1. */
  private static long digits(String text, int from, int to) {
    long value = -1;
    for (int at = from; at < to; at++) {
      char c = text.charAt(at);
      if (c >= '0' && c <= '9') {
        value = Math.max(value, 0) * 10 + (c - '0');
      }
    }
    return value;
  }

  static Stop noPosition() {
    return new Stop(
        Code.INVALID_DELIVERY,
        "the record has no source position, so it is not a change event that can be ordered",
        "send Debezium's whole envelope, or give ExtractNewRecordState add.fields=op,db,schema,table,lsn,sequence,txId,snapshot,source.ts_us (for MySQL op,db,table,file,pos,snapshot,source.ts_us)");
  }
}
