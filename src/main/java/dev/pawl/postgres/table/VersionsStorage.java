package dev.pawl.postgres.table;

import dev.pawl.catalog.Column;
import dev.pawl.catalog.Identifiers;
import dev.pawl.model.Stop;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.Db;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** The values are in the versions, and readers see the live ones through a view. */
public record VersionsStorage(Table table) implements Storage {
  @Override
  public @Nullable Relation relation() {
    return table.versions;
  }

  @Override
  public String suffix() {
    return Identifiers.VERSIONS;
  }

  @Override
  public List<Column> columnsInVersions() {
    return table.columns;
  }

  @Override
  public String alias() {
    return "v";
  }

  @Override
  public String joinValues(UnaryOperator<String> join) {
    return "";
  }

  @Override
  public String live(String alias) {
    return alias + "._pawl_deleted IS false";
  }

  @Override
  public String isReplaced(String alias) {
    return alias + ".ctid = s.tuple";
  }

  @Override
  public String isTombstoneWithValues() {
    return (table.state.lacksKey() ? "v._pawl_standing = 'void' AND " : "v._pawl_deleted AND ")
        + Table.anySet("v", table.columns.stream().filter(column -> !column.key()).toList());
  }

  @Override
  public String alsoRemove(String gone) {
    return "";
  }

  @Override
  public boolean hasRowsWithoutVersions(Db db) {
    return false;
  }

  @Override
  public void adoptRows(Db db) {}

  @Override
  public void clear(Db db, SourceScope source) {}

  @Override
  public String latestSql() {
    return sql();
  }

  @Override
  public void requireIntact() {
    if (table.named != null && !table.named.kind().equals("v")) {
      throw new StopException(
          Stop.invalidTarget(
              table.name + " is no longer Pawl's view",
              "rename it, so that Pawl can make the view again; or, to keep it as a mirror, rename "
                  + sql()
                  + " out of the way and reset the connector's offsets"));
    }
  }

  @Override
  public Invariant invariant() {
    return new Invariant(
        "tombstones have a payload", sql() + " v WHERE " + isTombstoneWithValues());
  }
}
