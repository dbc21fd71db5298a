package dev.pawl.value;

import dev.pawl.model.ColumnType;
import dev.pawl.source.SourceBlock;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.kafka.connect.data.Schema;
import org.jspecify.annotations.Nullable;

/**
 * The source's own type of a column that travels as something plainer. A new column gets it where
 * the target has it, and {@link ValueAdapter} turns the values back.
 */
final class OwnType {
  private static final Map<String, String> BY_LOGICAL_NAME =
      Map.of(
          "io.debezium.data.DoubleVector", "vector",
          "io.debezium.data.FloatVector", "halfvec",
          "io.debezium.data.SparseDoubleVector", "sparsevec",
          "io.debezium.data.SparseVector", "sparsevec",
          "io.debezium.data.geometry.Geometry", "geometry",
          "io.debezium.data.geometry.Geography", "geography",
          "io.debezium.data.Ltree", "ltree",
          "io.debezium.data.Tsvector", "tsvector");
  private static final Set<String> BY_PROPAGATED_NAME =
      Set.of("citext", "hstore", "ltree", "tsvector");

  /** `include.unknown.datatypes` sends the text of these as bytes. */
  private static final Pattern SENT_AS_BYTES =
      Pattern.compile(
          "(int[48]|num|date|ts|tstz)multirange|pg_lsn|tsquery|jsonpath|line|lseg|box|path|polygon|circle");

  private static final int MAX_DIMENSIONS = 1_000_000_000;

  private OwnType() {}

  /** Returns null if the natural type is as good as any. */
  static @Nullable String of(Schema schema, ColumnType natural) {
    String named = BY_LOGICAL_NAME.get(String.valueOf(schema.name()));
    if (named != null) {
      long dimensions = SourceBlock.countOf(ColumnDescriber.propagated(schema, "length"));
      return named.contains("vec") && dimensions > 0 && dimensions <= MAX_DIMENSIONS
          ? named + "(" + dimensions + ")"
          : named;
    }
    Schema element = schema.type() == Schema.Type.ARRAY ? schema.valueSchema() : schema;
    String type = BY_LOGICAL_NAME.getOrDefault(String.valueOf(element.name()), declared(schema));
    boolean spatial = type.startsWith("geo");
    if (BY_PROPAGATED_NAME.contains(type)
        || spatial
        || (natural.base().equals("bytea") && SENT_AS_BYTES.matcher(type).matches())) {
      return spatial && !BY_LOGICAL_NAME.containsValue(type) ? null : natural.like(type).name();
    }
    return null;
  }

  /** The propagated name, which has its schema in front if that is off the source's search path. */
  private static String declared(Schema schema) {
    return FieldAccess.text(ColumnDescriber.propagated(schema, "type"))
        .toLowerCase(Locale.ROOT)
        .replace("\"", "")
        .replaceFirst("^(.*\\.)?_?", "");
  }
}
