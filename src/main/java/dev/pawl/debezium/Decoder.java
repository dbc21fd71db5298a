package dev.pawl.debezium;

import dev.pawl.core.Change;
import dev.pawl.core.Change.Op;
import dev.pawl.core.Code;
import dev.pawl.core.Entry;
import dev.pawl.core.Image;
import dev.pawl.core.Partition;
import dev.pawl.core.Source;
import dev.pawl.core.Stamp;
import dev.pawl.core.Stop;
import dev.pawl.core.Unreadable;
import io.debezium.data.Envelope.FieldName;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Turns the records of Debezium, whole or flattened, into entries. Not thread-safe. */
public final class Decoder {
  /** The settings that say how to read a record. */
  public record Options(
      NameFormat names,
      KeyFields keyFields,
      String placeholder,
      String binaryMode,
      String decimalMode,
      String timeMode) {}

  /** For a partition whose previous record is not known: take a null to follow its delete. */
  public static final long ANY_KEY = -1;

  private final Options options;
  private final Images images;
  private final Keys keys;
  private final Map<String, Source> lastOfTopic = new HashMap<>();

  public Decoder(Options options) {
    this.options = options;
    images =
        new Images(
            new Placeholder(options.placeholder()),
            new Adapters(options.binaryMode(), options.decimalMode(), options.timeMode()));
    keys = new Keys(images, options.keyFields());
  }

  /**
   * Decodes a record. One that cannot be decoded becomes an entry with a fault.
   *
   * @param deletedKey that of the partition's previous entry
   * @param keepsOriginal whether the entry must be able to show the record as it came
   */
  public Entry decode(
      SinkRecord record, Partition partition, long deletedKey, boolean keepsOriginal) {
    Supplier<String> original = keepsOriginal ? () -> describe(record) : null;
    List<Change> changes = List.of();
    Stop fault = null;
    long deleted = 0;
    try {
      requireReadable("key", record.key());
      requireReadable("value", record.value());
      Event event = Event.of(record);
      if (event != null) {
        changes = changes(record, event);
        if (event.op() == Op.DELETE && Fields.isRow(record.key())) {
          deleted = ownKey(record).hash();
        }
      } else if (record.value() == null && record.key() != null && deletedKey != ANY_KEY) {
        changes = loneNull(record, deletedKey);
      }
    } catch (Stop e) {
      fault = e;
    } catch (RuntimeException e) {
      // The exception's own message could quote the record.
      fault =
          Event.malformed(
              "the record does not have the form of a change event ("
                  + e.getClass().getSimpleName()
                  + ")");
    }
    return new Entry(
        partition,
        record.originalKafkaOffset(),
        fault == null ? changes : List.of(),
        fault,
        deleted,
        fault == null ? 0 : faultyKey(record),
        membership(record, changes),
        original,
        bytes(changes, fault, original),
        sentAt(record));
  }

  private static void requireReadable(String part, @Nullable Object value) {
    if (value instanceof Unreadable unreadable) {
      throw new Stop(
          Code.INVALID_DELIVERY,
          "the record's " + part + " cannot be read. " + unreadable.problem(),
          "use the converter that the source writes with; or skip this record or set errors.tolerance=all, and have the source send its row again");
    }
  }

  private long faultyKey(SinkRecord record) {
    try {
      return record.key() instanceof Unreadable
          ? ANY_KEY
          : Fields.isRow(record.key()) ? ownKey(record).hash() : 0;
    } catch (RuntimeException noRowCanHaveIt) {
      return 0;
    }
  }

  /** Roughly the heap that an entry takes. */
  private static long bytes(
      List<Change> changes, @Nullable Stop fault, @Nullable Supplier<String> original) {
    long bytes = 300;
    for (Change change : changes) {
      bytes +=
          change.key().bytes()
              + (change.after() == null ? 0 : change.after().bytes())
              + (change.before() == null ? 0 : change.before().bytes());
    }
    // The original holds the record's bytes, its schema's text included, and its struct.
    return original == null
        ? bytes
        : 3 * bytes + 4000 + (fault == null ? 0 : 4L * original.get().length());
  }

  /** The record as JSON, for a person to read. */
  private static String describe(SinkRecord record) {
    return "{\"key\":"
        + Literals.json(record.key())
        + ",\"value\":"
        + Literals.json(record.value())
        + "}";
  }

  private List<Change> changes(SinkRecord record, Event event) {
    Op op = event.op();
    Source source = source(record, event.block());
    Stamp stamp = event.block().stamp(source.kind(), op, record.originalKafkaOffset());
    if (op == Op.TRUNCATE) {
      if (source.kind() == Source.Kind.OTHER) {
        throw new Stop(
            Code.INVALID_DELIVERY,
            "a truncate from this kind of source cannot be ordered against the other partitions",
            "set skipped.operations=t at the source, and skip this record");
      }
      return List.of(new Change(op, source, stamp, Keys.NONE, null, null, false, 0, null));
    }
    Object row = op == Op.DELETE ? event.before() : event.after();
    boolean postgres = source.kind() == Source.Kind.POSTGRES;
    // Only a deferred key, and the guard for nulls that hide TOAST, look at a before-image.
    Image before =
        event.before() != null && (postgres || op == Op.DELETE)
            ? images.read(event.before(), source.kind(), event.columns()).image()
            : null;
    Images.Read read =
        event.after() == null ? null : images.read(event.after(), source.kind(), event.columns());
    Image after = read == null ? null : read.image();
    Stop flaw = read == null ? null : read.flaw(source.target());
    long hash = after == null ? 0 : after.hash();
    Image key = keys.of(record, source, row);
    if (op == Op.UPDATE && !Fields.isRow(record.key()) && event.before() != null) {
      Image oldKey = keys.of(record, source, event.before());
      if (!Arrays.equals(oldKey.values(), key.values())) {
        Stamp first = event.block().stamp(source.kind(), Op.DELETE, record.originalKafkaOffset());
        return List.of(
            new Change(Op.DELETE, source, first, oldKey, null, before, postgres, 0, null),
            new Change(Op.CREATE, source, stamp, key, after, null, postgres, hash, flaw));
      }
    }
    String otherKey = op == Op.DELETE ? "__debezium.newkey" : "__debezium.oldkey";
    boolean keyChange =
        postgres && op != Op.UPDATE && record.headers().lastWithName(otherKey) != null;
    return List.of(new Change(op, source, stamp, key, after, before, keyChange, hash, flaw));
  }

  private Source source(SinkRecord record, SourceBlock block) {
    List<String> feed = block.feed();
    Source.Kind kind = block.kind();
    Source last = lastOfTopic.get(record.topic());
    if (last == null || last.kind() != kind || !last.feed().equals(feed)) {
      last = new Source(kind, feed, options.names().target(feed, record.topic()));
      lastOfTopic.put(record.topic(), last);
    }
    return last;
  }

  private Image ownKey(SinkRecord record) {
    Source source = lastOfTopic.get(record.topic());
    return keys.own(record, source == null ? Source.Kind.OTHER : source.kind());
  }

  private List<Change> loneNull(SinkRecord record, long deletedKey) {
    if (!Fields.isRow(record.key())) {
      if (deletedKey != 0) {
        return List.of();
      }
      throw new Stop(
          Code.INVALID_DELIVERY,
          "a null-valued record has a key without field names",
          "read keys with dev.pawl.PawlJsonConverter");
    }
    Image key = ownKey(record);
    if (key.hash() == deletedKey) {
      return List.of();
    }
    return List.of(Change.loneNull(key, sentAt(record)));
  }

  /** Read apart from the change, because a record that is rejected still counts as seen. */
  private static Entry.@Nullable Membership membership(SinkRecord record, List<Change> changes) {
    Object block = Fields.get(record.value(), FieldName.TRANSACTION);
    Object source = Fields.get(record.value(), FieldName.SOURCE);
    if (Fields.get(block, "id") instanceof String id
        && !"r".equals(Fields.get(record.value(), FieldName.OPERATION))) {
      SourceBlock fields = name -> Fields.get(source, name);
      Source known = changes.isEmpty() ? null : changes.get(0).source();
      return new Entry.Membership(
          Boundary.transactionOf(id),
          known != null ? known.feed() : fields.feed(),
          Fields.count(Fields.get(block, "total_order")));
    }
    return null;
  }

  private static long sentAt(SinkRecord record) {
    long now = System.currentTimeMillis();
    return Math.min(now, Objects.requireNonNullElse(record.timestamp(), now));
  }
}
