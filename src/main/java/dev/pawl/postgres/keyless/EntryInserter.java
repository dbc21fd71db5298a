package dev.pawl.postgres.keyless;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.plan.LedgerEntry;
import dev.pawl.postgres.jdbc.ArrayRows;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Table;
import dev.pawl.postgres.table.VersionColumn;
import dev.pawl.source.Operation;
import dev.pawl.source.SourceStamp;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Stores the entries of one source table, each with the standing that it has so far. */
final class EntryInserter {
  /**
   * What an insert came to.
   *
   * @param live how many of its entries are live rows
   * @param open the digests of those that are open
   */
  record Inserted(long live, List<Long> open) {
    static final Inserted NOTHING = new Inserted(0, List.of());
  }

  private final Ledger ledger;
  private final Table table;
  private final int source;
  private final @Nullable Baseline baseline;

  EntryInserter(Ledger ledger, int source, @Nullable Baseline baseline) {
    this.ledger = ledger;
    this.source = source;
    this.baseline = baseline;
    table = ledger.table();
  }

  /**
   * A row that is live is shown at once, so that history has it even if the batch deletes it too.
   *
   * @param stagesReads whether even the baseline's own reads do not count yet
   */
  Inserted rows(List<LedgerEntry> entries, boolean stagesReads, @Nullable Long batch) {
    if (entries.isEmpty()) {
      return Inserted.NOTHING;
    }
    ArrayRows<LedgerEntry> rows = encode(entries);
    String added = insert("(" + staged(rows, stagesReads) + ")", "_pawl_standing");
    if (batch == null) {
      return run(
          "added AS (" + added + " RETURNING _pawl_deleted, _pawl_standing, _pawl_digest)",
          rows.parameters());
    }
    String isNew = table.state.historyKept() ? LedgerPublisher.lastOp(table) + " IS NULL" : "true";
    String history =
        LedgerPublisher.history(
            table,
            "added",
            "NOT v._pawl_deleted",
            "v._pawl_time",
            "NOT v._pawl_deleted AND " + isNew);
    return run(
        "added AS (" + added + " RETURNING *), history AS (" + history + ")",
        Stream.concat(rows.parameters().stream(), Stream.of(batch)).toList());
  }

  /** A delete whose row is there is stored as matched, which spares it an update. */
  Inserted deletes(List<LedgerEntry> entries) {
    ArrayRows<LedgerEntry> rows = encode(entries);
    return run(
        "staged AS MATERIALIZED (%s), %s, added AS (%s RETURNING _pawl_deleted, _pawl_standing, _pawl_digest)"
            .formatted(
                staged(rows, false),
                new EntryMatcher(ledger).cancellingRowsOf("staged"),
                insert(
                    "staged",
                    "CASE WHEN _pawl_row IN (SELECT gone FROM pairs) THEN 'matched' ELSE _pawl_standing END")),
        rows.parameters());
  }

  private Inserted run(String with, List<Object> parameters) {
    String sql =
        "WITH "
            + with
            + " SELECT count(*) FILTER (WHERE NOT _pawl_deleted), coalesce(array_agg(_pawl_digest) FILTER (WHERE _pawl_standing = 'open'), '{}') FROM added";
    Db db = ledger.db();
    return db.withKeyPlanner(
        () ->
            db.list(
                    sql,
                    row ->
                        new Inserted(row.getLong(1), List.of((Long[]) row.getArray(2).getArray())),
                    parameters.toArray())
                .get(0));
  }

  /** The query for the entries with their digests and standings. */
  private String staged(ArrayRows<LedgerEntry> rows, boolean stagesReads) {
    return """
        SELECT *, %s AS _pawl_digest,
          CASE WHEN _pawl_truncated OR %s THEN 'void' WHEN %s AND NOT %s THEN 'staged' ELSE 'open' END AS _pawl_standing
        FROM (%s) v OFFSET 0
        """
        .formatted(
            ledger.digest(),
            baseline == null ? "false" : baseline.supersedes(),
            Ledger.IS_READ,
            baseline == null || stagesReads ? "false" : baseline.hasRead(),
            rows.sql());
  }

  private String insert(String staged, String standing) {
    String own = Identifiers.join(ownColumns(), OwnColumn::name);
    return "INSERT INTO %1$s (%2$s, %3$s, _pawl_digest, _pawl_standing, _pawl_deleted, _pawl_due) SELECT %2$s, %4$s, _pawl_digest, %5$s, NOT %6$s, %7$s FROM %8$s v"
        .formatted(
            ledger.sql(),
            own,
            Identifiers.join(table.columns, Column::sql),
            Identifiers.join(
                table.columns,
                column -> "CASE WHEN _pawl_standing <> 'void' THEN " + column.sql() + " END"),
            standing,
            Ledger.IS_LIVE,
            table.state.mirror() ? "CASE WHEN " + Ledger.IS_LIVE + " THEN _pawl_time END" : "NULL",
            staged);
  }

  private ArrayRows<LedgerEntry> encode(List<LedgerEntry> entries) {
    ArrayRows<LedgerEntry> rows =
        new ArrayRows<>(entries).add("_pawl_truncated", "boolean", LedgerEntry::truncated);
    ownColumns().forEach(column -> rows.add(column.name(), column.type(), column.value()));
    table.columns.forEach(
        column ->
            rows.addTexts(
                column.sql(), column.type().name(), LedgerWriter.values(entries, column)));
    return rows;
  }

  private record OwnColumn(
      String name, String type, Function<LedgerEntry, @Nullable Object> value) {}

  private List<OwnColumn> ownColumns() {
    String sources = VersionColumn.sourcesText(List.of(source));
    return List.of(
        new OwnColumn("_pawl_row", "bytea", EntryInserter::idOf),
        new OwnColumn("_pawl_kind", "text", EntryInserter::kindOf),
        new OwnColumn(
            "_pawl_seen",
            "bytea",
            entry ->
                (entry.placed().op() == Operation.READ
                        ? entry.placed().position().withOrdinal(0)
                        : entry.placed().position())
                    .bytes()),
        new OwnColumn("_pawl_time", "bigint", entry -> entry.placed().time()),
        new OwnColumn("_pawl_origin", "integer", entry -> entry.placed().origin()),
        new OwnColumn("_pawl_offset", "bigint", entry -> entry.placed().record().offset()),
        new OwnColumn("_pawl_tx", "integer", entry -> entry.placed().change().stamp().txId()),
        new OwnColumn("_pawl_hash", "integer", entry -> entry.placed().change().hash()),
        new OwnColumn(
            "_pawl_place",
            "bytea",
            entry -> entry.identity() == null ? null : entry.identity().place().bytes()),
        new OwnColumn(
            "_pawl_order",
            "bigint",
            entry -> entry.identity() == null ? null : entry.identity().order()),
        new OwnColumn(
            "_pawl_handled",
            "bigint",
            entry -> entry.identity() == null ? null : entry.identity().handledAt()),
        new OwnColumn("_pawl_sent", "bigint", entry -> 1000 * entry.placed().record().sentAt()),
        new OwnColumn(
            "_pawl_unordered",
            "boolean",
            entry -> entry.placed().change().stamp().commitOrder() == null),
        new OwnColumn(
            "_pawl_layout",
            "integer",
            entry -> table.state.layouts().all().indexOf(entry.layout())),
        new OwnColumn("_pawl_sources", "integer[]", entry -> sources));
  }

  /** The record's partition and offset, which a rebuild finds again. An update has two entries. */
  static byte[] idOf(LedgerEntry entry) {
    PlacedChange placed = entry.placed();
    return ByteBuffer.allocate(12)
        .putInt(placed.origin())
        .putLong(2 * placed.record().offset() + (placed.op() == Operation.DELETE ? 0 : 1))
        .array();
  }

  private static String kindOf(LedgerEntry entry) {
    SourceStamp.Snapshot marker = entry.placed().change().stamp().snapshot();
    if (marker != null) {
      return marker.endsTable() ? "last" : "read";
    }
    return entry.placed().op() == Operation.DELETE ? "delete" : "insert";
  }
}
