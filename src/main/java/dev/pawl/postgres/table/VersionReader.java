package dev.pawl.postgres.table;

import dev.pawl.catalog.Identifiers;
import dev.pawl.model.RowImage;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.plan.VersionRead;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.CheckpointTable;
import dev.pawl.postgres.meta.ParkedTable;
import dev.pawl.postgres.meta.RejectedTable;
import dev.pawl.postgres.meta.RepairTable;
import dev.pawl.postgres.meta.UnappliedTable;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads the versions of a batch's keys, in one query for many tables.
 *
 * @param expectsEdits whether a repair sees to edited rows, so that they are no reason to stop
 */
public record VersionReader(Db db, boolean expectsEdits) {
  /** A longer union takes more than its share of time to plan. */
  private static final int TABLES_PER_QUERY = 100;

  private static final String VERSION_COLUMNS =
      Identifiers.join(VersionColumn.SUPPLIED, column -> "v." + column.sql());

  /**
   * One table's share of the query. Values stay in the database, and stand as {@link
   * RowImage#UNCHANGED}.
   */
  private record Lookup(
      Table table, VersionRead read, String[] unfetched, VersionRead.@Nullable Found[] found) {
    Lookup(Table table, VersionRead read) {
      this(
          table,
          read,
          Collections.nCopies(table.columns.size(), RowImage.UNCHANGED).toArray(String[]::new),
          new VersionRead.Found[read.keys().size()]);
    }
  }

  /** The versions of some keys of one table, with null for a key that has none. */
  public VersionRead.@Nullable Found[] versions(Table table, List<@Nullable String[]> keys) {
    Lookup lookup = new Lookup(table, VersionRead.ofKeys(table.name, keys));
    lookUp(List.of(lookup));
    return lookup.found();
  }

  /** Takes the tables that are known to have no versions, whose keys are not looked up. */
  public List<VersionRead.Result> read(
      List<VersionRead> reads, Function<TableName, Table> tables, Set<TableName> empty) {
    List<Lookup> lookups =
        reads.stream().map(read -> new Lookup(tables.apply(read.table()), read)).toList();
    // One set of tables gives one text, whose plan the server can keep.
    List<Lookup> ordered =
        lookups.stream()
            .filter(lookup -> !empty.contains(lookup.table().name))
            .sorted(Comparator.comparingInt(lookup -> lookup.table().id))
            .toList();
    for (int from = 0; from < ordered.size(); from += TABLES_PER_QUERY) {
      lookUp(ordered.subList(from, Math.min(ordered.size(), from + TABLES_PER_QUERY)));
    }
    boolean anyMissed =
        reads.stream().anyMatch(read -> !read.incomplete().isEmpty())
            && db.exists("SELECT FROM pawl.rejected UNION ALL SELECT FROM pawl.unapplied");
    return lookups.stream().map(lookup -> result(lookup, anyMissed)).toList();
  }

  private void lookUp(List<Lookup> lookups) {
    db.each(
        IntStream.range(0, lookups.size())
            .mapToObj(place -> query(place, lookups.get(place)))
            .collect(Collectors.joining(" UNION ALL ")),
        row -> keep(lookups.get(row.getInt(1)), row),
        lookups.stream()
            .flatMap(
                lookup -> new KeyProbe(lookup.table()).parameters(lookup.read().keys()).stream())
            .toArray());
  }

  private String query(int place, Lookup lookup) {
    Table table = lookup.table();
    Storage storage = table.storage;
    KeyProbe probe = new KeyProbe(table);
    return "SELECT %8$s, s.n::int, v.ctid::text, v.xmin::text, %1$s, %2$s, %3$s, %4$s FROM %5$s %6$s %7$s WHERE v.ctid IS NOT NULL OR %1$s"
        .formatted(
            storage.live(storage.alias()),
            expectsEdits ? "false" : storage.isTombstoneWithValues(),
            Table.anySet(
                storage.alias(),
                lookup.read().doubtfulColumns().stream().map(table.columns::get).toList()),
            VERSION_COLUMNS,
            probe.keys(),
            probe.join("ctid, xmin, *", table.sql(Identifiers.VERSIONS), "v"),
            storage.joinValues(relation -> probe.join(relation, storage.alias())),
            place);
  }

  private static void keep(Lookup lookup, ResultSet row) throws SQLException {
    Table table = lookup.table();
    if (row.getBoolean(6)) {
      throw new StopException(
          Stop.invalidTarget(
              "a tombstone in " + table.sql(Identifiers.VERSIONS) + " has a payload",
              "run `pawl repair --no-wait`, or set the other columns of its deleted rows to NULL"));
    }
    String place = row.getString(3);
    lookup.found()[row.getInt(2) - 1] =
        new VersionRead.Found(
            VersionColumn.decode(
                row, 8, table.schema, row.getBoolean(5) ? lookup.unfetched() : null),
            place == null ? null : new VersionRead.Tuple(place, row.getString(4)),
            row.getBoolean(7));
  }

  /** Adds what few batches need, and which then takes a query for each table. */
  private VersionRead.Result result(Lookup lookup, boolean anyMissed) {
    Table table = lookup.table();
    VersionRead read = lookup.read();
    boolean guarded = anyMissed && !read.incomplete().isEmpty();
    return new VersionRead.Result(
        lookup.found(),
        ParkedTable.read(db, table.schema, read.keyChanges()),
        guarded ? RejectedTable.among(db, table.name, read.incomplete()) : List.of(),
        guarded
            ? UnappliedTable.among(db, table.schema.registration(), read.incomplete())
            : List.of(),
        RepairTable.read(
            db,
            Stream.of(lookup.found())
                .filter(Objects::nonNull)
                .mapToLong(found -> found.version().repair())
                .filter(batch -> batch != 0)
                .distinct()
                .toArray()),
        List.of(),
        read.belowPruned() && CheckpointTable.haveGrown(db, table.connector, table.topics),
        false);
  }
}
