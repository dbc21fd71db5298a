package dev.pawl.simulation;

import dev.pawl.compare.ComparedColumn;
import dev.pawl.compare.RowReader;
import dev.pawl.compare.TargetRows;
import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.jdbc.SqlFailure;
import dev.pawl.postgres.table.Table;
import dev.pawl.repair.KeyRepairer;
import dev.pawl.repair.KeylessRepairer;
import dev.pawl.repair.RepairTransaction;
import dev.pawl.source.ReadPoint;
import dev.pawl.stack.Database;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CancellationException;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * The real menders, reading a {@link SourceModel}. Others get their turn before and after each
 * read.
 */
record SimulatedRepair(Table table, SourceModel model, SimulatedDebezium debezium, Runnable race)
    implements RowReader {
  /** Mends some keys of a table, or all rows of one that has none. Returns whether it wrote any. */
  static boolean run(
      Database target,
      String name,
      SourceModel model,
      SimulatedDebezium debezium,
      Random random,
      Runnable race) {
    try (Db db = Db.connect(target.address(), false, 60)) {
      Table table =
          db.inTransaction(
                  () ->
                      MetadataSchema.isInstalled(db)
                          ? Optional.of(Table.load(db, new TableName("public", name)))
                          : Optional.<Table>empty())
              .orElse(null);
      SimulatedRepair source = new SimulatedRepair(table, model, debezium, race);
      if (table == null || !table.isBuilt() || !source.carriesWholeRows()) {
        return false;
      }
      TargetRows rows =
          new TargetRows(
              db,
              table,
              table.columns.stream()
                  .map(column -> new ComparedColumn(column, column.name(), column.type()))
                  .toList(),
              Map.of());
      if (table.state.lacksKey()) {
        return !new KeylessRepairer(rows, source, List.of(0), "operator")
            .repair(count -> race.run())
            .isNothing();
      }
      KeyRepairer mender = new KeyRepairer(rows, source, "operator");
      mender.repair(
          IntStream.range(0, Workload.KEYS)
              .filter(id -> random.nextInt(3) > 0)
              .mapToObj(id -> List.of(Integer.toString(id)))
              .toList());
      return !mender.repaired().isNothing();
    } catch (RepairTransaction.TableChanged | CancellationException e) {
      return true;
    } catch (SqlFailure e) {
      if (!e.isTransient()) {
        throw e;
      }
      return true;
    }
  }

  /**
   * The checker knows whole rows only, so a repair waits until the records have shown every column
   * and partition.
   */
  private boolean carriesWholeRows() {
    return table.state.lacksKey()
        || ((!model.hasExtraColumn() || table.schema.columnOf("extra") != null)
            && model.namesOf(table.name.table()).stream()
                .allMatch(name -> !numbersOf(name).isEmpty()));
  }

  private List<Integer> numbersOf(String... names) {
    return IntStream.range(0, table.state.sources().size())
        .filter(number -> List.of(names).contains(table.state.source(number).feed().table()))
        .boxed()
        .toList();
  }

  @Override
  public Read read(List<List<String>> keys) {
    race.run();
    String name = table.name.table();
    List<SourceModel.Row> rows =
        keys.stream().map(key -> model.rows(name).get(Integer.parseInt(key.get(0)))).toList();
    if (debezium.wasRestored
        || !carriesWholeRows()
        || rows.stream().anyMatch(row -> row != null && row.big().contains("\0"))) {
      throw new CancellationException("no real source has such rows, or a guard would refuse it");
    }
    Read read =
        new Read(
            debezium.point(),
            rows.stream()
                .map(
                    row ->
                        row == null
                            ? null
                            : new Row(values(row), numbersOf(name, model.nameOf(name, row.id()))))
                .toList());
    race.run();
    return read;
  }

  private String[] values(SourceModel.Row row) {
    return table.columns.stream()
        .map(
            column ->
                switch (column.name()) {
                  case "id" -> row.id();
                  case "revision" -> row.revision();
                  case "big" -> row.big();
                  case "account" -> row.account();
                  case "extra" -> row.extra();
                  default -> "label " + row.revision();
                })
        .map(value -> Objects.toString(value, null))
        .toArray(String[]::new);
  }

  @Override
  public ReadPoint readAll(Consumer<Row> sink) {
    model
        .keyless
        .rows()
        .forEach(door -> sink.accept(new Row(new String[] {door.toString()}, List.of(0))));
    return debezium.point();
  }
}
