package dev.pawl.debezium;

import dev.pawl.model.Change;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.source.EventIdentity;
import dev.pawl.source.Operation;
import dev.pawl.source.SourceBlock;
import dev.pawl.source.SourceDialect;
import dev.pawl.source.SourceStamp;
import dev.pawl.value.FieldAccess;
import dev.pawl.value.RowImageReader;
import io.debezium.data.Envelope.FieldName;
import java.util.ArrayList;
import java.util.List;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Reads a change of a table without a key. An update is a delete and an insert. */
record KeylessReader(RowImageReader images) {
  List<Change> changes(
      SinkRecord record,
      ChangeEvent event,
      ChangeSource source,
      SourceDialect dialect,
      SourceStamp stamp) {
    Operation op = event.op();
    EventIdentity identity =
        op == Operation.READ
            ? null
            : dialect.identity(
                event.block(),
                stamp,
                op,
                SourceBlock.countOf(
                    FieldAccess.get(
                        FieldAccess.get(record.value(), FieldName.TRANSACTION), "total_order")));
    List<Change> changes = new ArrayList<>(2);
    RowImage before = null;
    if (op == Operation.UPDATE || op == Operation.DELETE) {
      RowImageReader.Read read =
          images.readRow(requireBefore(event, source), source, event.columns());
      before = read.image();
      if (dialect.sendsNewRowsWhole() && RowImage.hasUnchanged(before.values())) {
        RowImage after =
            event.after() == null
                ? null
                : images.readRow(event.after(), source, event.columns()).image();
        for (int i = 0; i < before.values().length; i++) {
          if (RowImage.UNCHANGED.equals(before.values()[i])) {
            before.values()[i] =
                after == null || RowImage.UNCHANGED.equals(after.values()[i])
                    ? null
                    : after.values()[i];
          }
        }
      }
      changes.add(
          new Change(
              Operation.DELETE,
              source,
              stamp,
              KeyReader.NONE,
              null,
              before,
              false,
              (int) before.hash(),
              errorIn(read, source),
              identity));
    }
    if (event.after() != null) {
      RowImageReader.Read read = images.readRow(event.after(), source, event.columns());
      if (before != null) {
        fillUnchanged(read.image(), before);
      }
      changes.add(
          new Change(
              isOfSnapshot(event, stamp) ? op : Operation.CREATE,
              source,
              stamp,
              KeyReader.NONE,
              read.image(),
              null,
              false,
              (int) read.image().hash(),
              errorIn(read, source),
              identity));
    }
    return changes;
  }

  /** The reads of a source whose snapshots Pawl cannot follow are inserts like any other. */
  private static boolean isOfSnapshot(ChangeEvent event, SourceStamp stamp) {
    return event.op() == Operation.READ
        && (stamp.snapshot() != null || event.block().isIncremental());
  }

  private static Object requireBefore(ChangeEvent event, ChangeSource source) {
    if (event.before() == null) {
      throw new StopException(
          new Stop(
              StopCode.MISSING_KEY,
              "a change of " + source.target() + " has neither a key nor the row as it was before",
              "set REPLICA IDENTITY FULL on the source table and do not flatten its records; or name columns that identify a row in key.fields"));
    }
    return event.before();
  }

  private static void fillUnchanged(RowImage after, RowImage before) {
    for (int i = 0; i < after.values().length; i++) {
      if (RowImage.UNCHANGED.equals(after.values()[i]) && after.shape().equals(before.shape())) {
        after.values()[i] = before.values()[i];
      }
    }
  }

  private static @Nullable Stop errorIn(RowImageReader.Read read, ChangeSource source) {
    return RowImage.hasUnchanged(read.image().values())
        ? new Stop(
            StopCode.MISSING_TOAST_VALUE,
            "a row of "
                + source.target()
                + " has a TOAST placeholder, and no key to find its earlier value by",
            "set REPLICA IDENTITY FULL on the source table, skip this record, and take a new snapshot")
        : read.valueError(source.target());
  }
}
