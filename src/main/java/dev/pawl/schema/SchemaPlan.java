package dev.pawl.schema;

import dev.pawl.model.TableName;
import java.util.List;
import java.util.Set;

/** The changes that a table needs, which may be none, and its topics and state after them. */
public record SchemaPlan(
    TableName table, List<SchemaChange> changes, Set<String> topics, TableState state) {}
