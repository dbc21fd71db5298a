package dev.pawl.repair;

import dev.pawl.compare.UnfedTables;
import dev.pawl.model.ColumnType;
import dev.pawl.model.FieldLists;
import dev.pawl.model.TableName;
import dev.pawl.postgres.ddl.PlaceholderView;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.AuditLog;
import dev.pawl.postgres.meta.Subscription;
import dev.pawl.postgres.table.Relation;
import dev.pawl.postgres.table.Table;
import dev.pawl.schema.ColumnPolicy;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** Stands in for tables that no record has built, so that queries of them work. */
public final class EmptyViews {
  private final RepairContext context;

  EmptyViews(RepairContext context) {
    this.context = context;
  }

  /**
   * Gives a view to each table of a connector that has had no record because it is empty at the
   * source.
   *
   * @return the others that have had none, whose rows cannot be copied: nothing shows which of
   *     their columns Debezium leaves out or masks
   */
  public List<UnfedTables.Unfed> create(String connector, Consumer<TableName> made) {
    Db db = context.db();
    List<UnfedTables.Unfed> withRows = new ArrayList<>();
    for (UnfedTables.Unfed unfed :
        context.finder().unfed(connector).stream().filter(table -> !table.isPartition()).toList()) {
      Relation relation = context.source().find(unfed.name());
      if (relation != null && context.source().mayHaveRows(unfed.name())) {
        withRows.add(unfed);
      } else if (relation != null
          && db.inTransaction(
              () ->
                  Table.load(db, unfed.target()).named == null
                      && addView(connector, unfed, relation))) {
        made.accept(unfed.target());
      }
    }
    return withRows;
  }

  private boolean addView(String connector, UnfedTables.Unfed unfed, Relation atSource) {
    TableName name = unfed.target();
    Db db = context.db();
    Table table = Table.take(db, name);
    if (table.named != null
        || table.isBuilt()
        || (table.id != 0 && !connector.equals(table.connector))) {
      return false;
    }
    ColumnPolicy policy = Subscription.columnsOf(db, connector);
    FieldLists.Filter filter =
        policy
            .lists()
            .filterFor(unfed.feed(), UnfedTables.topicOf(unfed.feed()), name)
            .withKey(atSource.uniqueKeys().stream().findFirst().orElse(Set.of()));
    Map<String, ColumnType> columns = new LinkedHashMap<>();
    atSource
        .columns()
        .forEach(
            (column, attribute) ->
                columns.put(
                    policy.lowerCase() ? column.toLowerCase(Locale.ROOT) : column,
                    !attribute.type().isText()
                            && !attribute.type().base().contains(".")
                            && db.exists(
                                "SELECT WHERE to_regtype(?) IS NOT NULL", attribute.type().name())
                        ? attribute.type()
                        : attribute.type().like("text")));
    columns.keySet().removeIf(column -> !filter.keeps(column));
    Optional.ofNullable(policy.shardColumn())
        .ifPresent(column -> columns.put(column, ColumnType.TEXT));
    if (!context.options().dryRun()) {
      PlaceholderView.create(db, table, connector, columns);
      AuditLog.recordAction(
          db, context.options().actor(), "repair", null, "an empty view for " + name);
    }
    return true;
  }
}
