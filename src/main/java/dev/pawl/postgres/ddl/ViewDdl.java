package dev.pawl.postgres.ddl;

import dev.pawl.model.ColumnType;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.Relation;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A view as it should be.
 *
 * @param options its WITH clause, for when it is first made
 * @param columns the name and type of each, in order
 */
record ViewDdl(String name, String options, String query, Map<String, ColumnType> columns) {
  boolean describes(@Nullable Relation view) {
    return view != null && shown(view).equals(List.copyOf(columns.entrySet()));
  }

  /** The statements that bring a view in line. They replace it in place where that can be done. */
  List<String> replacing(Db db, @Nullable Relation view) {
    if (view == null) {
      return List.of("CREATE VIEW " + name + options + " AS " + query);
    }
    List<Map.Entry<String, ColumnType>> shown = shown(view);
    boolean onlyAdds = shown.equals(columns.entrySet().stream().limit(shown.size()).toList());
    return onlyAdds
        ? List.of(SavedObjects.ViewDefinition.read(db, view.oid()).create(query))
        : SavedObjects.view(db, view.oid(), query, List.copyOf(columns.keySet())).surrounding();
  }

  private static List<Map.Entry<String, ColumnType>> shown(Relation view) {
    return view.columns().values().stream()
        .map(column -> Map.entry(column.name(), column.type()))
        .toList();
  }
}
