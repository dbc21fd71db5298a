package dev.pawl.debezium;

import static java.util.Objects.requireNonNull;

import dev.pawl.json.UnreadableValue;
import dev.pawl.model.Change;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.Clock;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.FieldLists;
import dev.pawl.model.Partition;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.source.Operation;
import dev.pawl.source.SourceBlock;
import dev.pawl.source.SourceDialect;
import dev.pawl.source.SourceStamp;
import dev.pawl.value.FieldAccess;
import dev.pawl.value.RowImageReader;
import dev.pawl.value.ValueOptions;
import io.debezium.data.Envelope.FieldName;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Turns the records of Debezium, whole or flattened, into changes. Not thread-safe. */
public final class RecordDecoder {
  /** The settings that say how to read a record. */
  public record Options(
      TableNameFormat names,
      TableNameMap map,
      boolean hasShardColumn,
      KeyFields keyFields,
      FieldLists lists,
      ValueOptions values,
      SourceDemands demands) {}

  private final FieldLists lists;

  private final RowImageReader images;
  private final KeyReader keys;
  private final DocumentReader documents;
  private final SourceDemands demands;
  private final SourceResolver sources;

  private final Clock clock;

  public RecordDecoder(Options options, Clock clock) {
    this.clock = clock;
    sources = new SourceResolver(options);
    lists = options.lists();
    images = new RowImageReader(options.values());
    keys = new KeyReader(images, options.keyFields());
    documents = new DocumentReader(images);
    demands = options.demands();
  }

  /**
   * Decodes a record. One that cannot be decoded gets a decode error.
   *
   * @param deletedKey that of the partition's previous record. If it is not known, a null value is
   *     taken to follow its delete.
   * @param keepsOriginal whether the result must be able to show the record as it came
   */
  public DecodedRecord decode(
      SinkRecord record, Partition partition, long deletedKey, boolean keepsOriginal) {

    List<Change> changes = List.of();
    Stop decodeError = null;
    long deleted = 0;
    try {
      requireReadable("key", record.key());
      requireReadable("value", record.value());
      ChangeEvent event = ChangeEvent.of(record, demands);
      if (event != null) {
        changes = changes(record, event);
        if (event.op() == Operation.DELETE && KeyReader.hasNamedKey(record)) {
          deleted = ownKey(record).hash();
        }
      } else if (record.value() == null
          && KeyReader.hasKey(record)
          && deletedKey != DecodedRecord.ANY_KEY) {
        changes = loneNull(record, deletedKey);
      }
    } catch (StopException e) {
      decodeError = e.stop();
    } catch (RuntimeException e) {
      // The exception's own message could quote the record.
      decodeError =
          ChangeEvent.malformed(
              "the record does not have the form of a change event ("
                  + e.getClass().getSimpleName()
                  + ")");
    }
    Supplier<String> original = keepsOriginal ? describer(record, changes) : null;
    return new DecodedRecord(
        partition,
        record.originalKafkaOffset(),
        decodeError == null ? changes : List.of(),
        decodeError,
        deleted,
        decodeError == null ? 0 : faultyKey(record),
        // Such a record must not wait for its transaction before it stops the task.
        decodeError != null && decodeError.code() == StopCode.UNSUPPORTED_BY_SOURCE
            ? null
            : membership(record, changes),
        original,
        bytes(changes, decodeError, original),
        sentAt(record));
  }

  private static void requireReadable(String part, @Nullable Object value) {
    if (value instanceof UnreadableValue unreadable) {
      throw new StopException(
          new Stop(
              StopCode.INVALID_DELIVERY,
              "the record's " + part + " cannot be read. " + unreadable.problem(),
              "use the converter that the source writes with; or skip this record or set errors.tolerance=all, and have the source send its row again"));
    }
  }

  private long faultyKey(SinkRecord record) {
    try {
      return record.key() instanceof UnreadableValue
          ? DecodedRecord.ANY_KEY
          : KeyReader.hasNamedKey(record) ? ownKey(record).hash() : 0;
    } catch (RuntimeException noRowCanHaveIt) {
      return 0;
    }
  }

  /** Roughly the heap that a decoded record takes. */
  private static long bytes(
      List<Change> changes, @Nullable Stop decodeError, @Nullable Supplier<String> original) {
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
        : 3 * bytes + 4000 + (decodeError == null ? 0 : 4L * original.get().length());
  }

  private Supplier<String> describer(SinkRecord record, List<Change> changes) {
    ChangeSource source = changes.isEmpty() ? null : changes.get(0).source();
    if (source != null) {
      return () -> RecordDescriber.describe(record, source.fields());
    }
    // The record's table is not known, and may be one that the lists name.
    return lists.equals(FieldLists.NONE) || record.value() == null
        ? () -> RecordDescriber.describe(record, FieldLists.Filter.ALL)
        : () -> RecordDescriber.describeKey(record);
  }

  private List<Change> changes(SinkRecord record, ChangeEvent event) {
    Operation op = event.op();
    SourceDialect dialect = SourceDialect.of(event.block());
    SourceStamp stamp = dialect.stamp(event.block(), op, record.originalKafkaOffset());
    if (stamp == null && !demands.positions()) {
      dialect = SourceDialect.byOffset(event.block());
      stamp = dialect.stamp(event.block(), op, record.originalKafkaOffset());
    }
    Stop refusal = stamp == null ? null : demands.unmetBy(dialect, event);
    if (stamp == null || refusal != null) {
      throw new StopException(Objects.requireNonNullElseGet(refusal, ChangeEvent::noPosition));
    }
    Object row = op == Operation.DELETE ? event.before() : event.after();
    if (dialect.sendsDocuments() && event.isEnvelope()) {
      return List.of(
          documents.change(record, event, sources.of(record, dialect, event, null), stamp));
    }
    event.requireRows();
    ChangeSource source = sources.of(record, dialect, event, row);
    if (op == Operation.TRUNCATE) {
      return List.of(
          new Change(op, source, stamp, KeyReader.NONE, null, null, false, 0, null, null));
    }
    if (source.keying() == ChangeSource.Keying.NONE) {
      return new KeylessReader(images).changes(record, event, source, dialect, stamp);
    }
    boolean pairs = dialect.pairsKeyChanges(event.block());
    // Only a deferred key, and the guard for nulls that hide TOAST, look at a before-image.
    RowImage before =
        event.before() != null
                && (dialect.hasDeferrableKeys()
                    || dialect.sendsUnchangedAsNull()
                    || op == Operation.DELETE)
            ? images.readRow(event.before(), source, event.columns()).image()
            : null;
    RowImageReader.Read read =
        event.after() == null ? null : images.readRow(event.after(), source, event.columns());
    RowImage after = read == null ? null : read.image();
    Stop valueError = read == null ? null : read.valueError(source.target());
    int hash = after == null ? 0 : (int) after.hash();
    RowImage key = keys.of(record, source, row);
    if (op == Operation.UPDATE && !KeyReader.hasNamedKey(record) && event.before() != null) {
      RowImage oldKey = keys.of(record, source, event.before());
      if (!Arrays.equals(oldKey.values(), key.values()) || oldKey.cutDigits() != key.cutDigits()) {
        SourceStamp first =
            requireNonNull(
                dialect.stamp(event.block(), Operation.DELETE, record.originalKafkaOffset()));
        return List.of(
            new Change(Operation.DELETE, source, first, oldKey, null, before, pairs, 0, null, null),
            new Change(
                Operation.CREATE, source, stamp, key, after, null, pairs, hash, valueError, null));
      }
    }
    String otherKey = op == Operation.DELETE ? "__debezium.newkey" : "__debezium.oldkey";
    boolean keyChange =
        pairs && op != Operation.UPDATE && record.headers().lastWithName(otherKey) != null;
    return List.of(
        new Change(op, source, stamp, key, after, before, keyChange, hash, valueError, null));
  }

  private RowImage ownKey(SinkRecord record) {
    return keys.own(record, sources.traitsOf(record.topic()));
  }

  private List<Change> loneNull(SinkRecord record, long deletedKey) {
    if (!FieldAccess.isRow(record.key())) {
      if (deletedKey != 0) {
        return List.of();
      }
      throw new StopException(
          new Stop(
              StopCode.INVALID_DELIVERY,
              "a null-valued record has a key without field names",
              "read keys with dev.pawl.PawlJsonConverter"));
    }
    RowImage key = ownKey(record);
    if (key.hash() == deletedKey) {
      return List.of();
    }
    return List.of(Change.loneNull(key, sentAt(record)));
  }

  /** Read apart from the change, because a record that is rejected still counts as seen. */
  private static DecodedRecord.@Nullable Membership membership(
      SinkRecord record, List<Change> changes) {
    Object block = FieldAccess.get(record.value(), FieldName.TRANSACTION);
    Object source = FieldAccess.get(record.value(), FieldName.SOURCE);
    if (FieldAccess.get(block, "id") instanceof String id
        && !"r".equals(FieldAccess.get(record.value(), FieldName.OPERATION))) {
      SourceBlock fields = name -> FieldAccess.get(source, name);
      ChangeSource known = changes.isEmpty() ? null : changes.get(0).source();
      SourceDialect dialect = SourceDialect.of(fields);
      return new DecodedRecord.Membership(
          TransactionBoundary.transactionOf(id),
          dialect.dataCollection(known != null ? known.feed() : dialect.feed(fields)),
          SourceBlock.countOf(FieldAccess.get(block, "total_order")));
    }
    return null;
  }

  private long sentAt(SinkRecord record) {
    long now = clock.millis();
    return Math.min(now, Objects.requireNonNullElse(record.timestamp(), now));
  }
}
