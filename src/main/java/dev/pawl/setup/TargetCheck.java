package dev.pawl.setup;

import dev.pawl.model.TableName;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.table.ForeignKey;
import dev.pawl.postgres.table.Relation;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * What the target has for the chosen tables, and what it lacks.
 *
 * @param mirrors those that it has a table for
 * @param obstacles each with its remedy
 */
record TargetCheck(
    List<TableName> mirrors,
    boolean hasTriggers,
    boolean hasForeignKeys,
    boolean asReplica,
    List<String> obstacles) {
  static TargetCheck read(Db target, List<CatalogTable> tables) {
    List<TableName> mirrors = new ArrayList<>();
    List<String> obstacles = new ArrayList<>();
    boolean hasTriggers = false;
    boolean hasForeignKeys = false;
    MetadataSchema.isInstalled(target);
    Optional<String> missing =
        MetadataSchema.missingGrant(
            target, tables.stream().map(table -> table.name().schema()).distinct().toList());
    missing.ifPresent(
        grant -> obstacles.add("The target's role lacks a right. Run there: " + grant));
    for (CatalogTable table : missing.isPresent() ? List.<CatalogTable>of() : tables) {
      Relation mirror = Relation.find(target, table.name());
      if (mirror != null && mirror.isTable()) {
        mirrors.add(table.name());
        hasTriggers |= mirror.hasTriggers();
        hasForeignKeys |= !ForeignKey.touching(target, mirror.oid()).isEmpty();
        obstacles.addAll(obstaclesAt(target, table, mirror));
      }
    }
    Optional<String> replicaGrant = MetadataSchema.missingReplicaGrant(target);
    if (hasTriggers) {
      replicaGrant.ifPresent(
          grant ->
              obstacles.add(
                  "The target's role may not turn triggers off for `mirror.role=replica`. As a superuser, run there: "
                      + grant));
    }
    return new TargetCheck(
        mirrors,
        hasTriggers,
        hasForeignKeys,
        hasTriggers || (hasForeignKeys && replicaGrant.isEmpty()),
        obstacles);
  }

  private static List<String> obstaclesAt(Db target, CatalogTable table, Relation mirror) {
    List<String> obstacles =
        new ArrayList<>(
            target.texts(
                """
        SELECT format('The target''s role cannot write %1$s. Run there: ALTER TABLE %1$s OWNER TO %2$I', ?::text, current_user)
        FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS needed WHERE NOT has_table_privilege(?::oid, needed) LIMIT 1
        """,
                table.sql(), mirror.oid()));
    if (mirror.rowsHidden()) {
      obstacles.add(
          "Row security hides rows of "
              + table.name()
              + " from the target's role. Give it BYPASSRLS.");
    }
    if (table.hasKey() && mirror.uniqueKeys().isEmpty()) {
      obstacles.add("The target's " + table.name() + " has no unique key. Give it the source's.");
    }
    return obstacles;
  }
}
