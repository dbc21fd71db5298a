package dev.pawl.debezium;

import dev.pawl.core.ColumnType;
import dev.pawl.core.Shape;
import dev.pawl.core.Source;
import java.time.DateTimeException;
import java.util.regex.Pattern;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.jspecify.annotations.Nullable;

/** What a field's schema says of its column at the source. */
final class Columns {
  private static final Pattern STANDS_FOR_FUNCTION =
      Pattern.compile("1970-01-01([T ]00:00(:00(\\.0+)?)?(Z|\\+00(:00)?)?)?|0{8}(-0{4}){3}-0{12}");

  private Columns() {}

  static Shape.Field describe(Field field, WireType wire, Source.Kind source, Adapters adapters) {
    Schema schema = field.schema();
    ColumnType type = ColumnType.of(wire.type());
    return new Shape.Field(
        field.name(),
        type,
        constantDefault(schema, wire),
        source == Source.Kind.POSTGRES && schema.isOptional() && hidesToast(schema, type, adapters),
        column -> adapters.typed(type, column));
  }

  /** Debezium shows a function such as now() as its type's zero. */
  private static @Nullable String constantDefault(Schema schema, WireType wire) {
    if (schema.defaultValue() == null) {
      return null;
    }
    try {
      String text = wire.encoder().apply(schema.defaultValue());
      boolean function =
          wire.type().equals("text")
              ? text.equals("CURRENT_USER")
              : STANDS_FOR_FUNCTION.matcher(text).matches();
      return function ? null : text;
    } catch (IllegalArgumentException | DateTimeException e) {
      return null;
    }
  }

  /** The types that can be large and for which Debezium has no placeholder. */
  private static boolean hidesToast(Schema schema, ColumnType type, Adapters adapters) {
    if (!type.array()) {
      boolean longNumber = type.modifiers().isEmpty() || type.modifiers().get(0) > 200;
      return type.base().equals("bit varying")
          || (type.base().equals("numeric") && longNumber && schema.type() != Schema.Type.STRING);
    }
    return switch (type.base()) {
      case "text" -> schema.valueSchema().name() != null || adapters.binaryMode().equals("hex");
      case "integer", "bigint", "date", "uuid", "json", "jsonb", "bytea" -> false;
      default -> true;
    };
  }
}
