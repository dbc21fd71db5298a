package dev.pawl.value;

import dev.pawl.model.ColumnType;
import dev.pawl.model.Shape;
import dev.pawl.source.SourceTraits;
import java.time.DateTimeException;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.jspecify.annotations.Nullable;

/** What a field's schema says of its column at the source. */
final class ColumnDescriber {
  private static final String SOURCE_COLUMN = "__debezium.source.column.";

  private static final Pattern STANDS_FOR_FUNCTION =
      Pattern.compile("1970-01-01([T ]00:00(:00(\\.0+)?)?(Z|\\+00(:00)?)?)?|0{8}(-0{4}){3}-0{12}");

  /** The named string types that have a placeholder, or whose values are always small. */
  private static final Pattern SAFE_STRINGS =
      Pattern.compile("io\\.debezium\\.data\\.(Json|Xml|Ltree|Tsvector|Enum)");

  /** The elements of the arrays that have a placeholder. */
  private static final Set<String> SAFE_ELEMENTS =
      Set.of("integer", "bigint", "date", "uuid", "json", "jsonb", "bytea");

  private final ToastPlaceholder placeholder;
  private final ValueAdapter adapters;

  ColumnDescriber(ToastPlaceholder placeholder, ValueAdapter adapters) {
    this.placeholder = placeholder;
    this.adapters = adapters;
  }

  /** What `column.propagate.source.type` adds: the column's name, type, length or scale. */
  static @Nullable String propagated(Schema schema, String what) {
    return schema.parameters() == null ? null : schema.parameters().get(SOURCE_COLUMN + what);
  }

  Shape.Field typed(Field field, WireType wire, SourceTraits source) {
    Schema schema = field.schema();
    ColumnType type = ColumnType.of(wire.type());
    Shape.HiddenToast hidden = null;
    if (source.sendsUnchangedAsNull() && !showsToast(schema, type)) {
      hidden = new Shape.HiddenToast(column -> true, lookalike(type));
    }
    String fill = constantDefault(schema, wire);
    return new Shape.Field(
        field.name(),
        type,
        fill,
        new Shape.Wire(
            form(schema),
            propagated(schema, "name"),
            propagated(schema, "type"),
            otherTypes(schema, type),
            source.sharesTypeNamesWithTarget() ? OwnType.of(schema, type) : null,
            oldRows(schema, type, fill)),
        hidden,
        column -> adapters.typed(type, column));
  }

  /** Without a schema, only the target's column says what kind of value a null may stand for. */
  Shape.Field untyped(String name, SourceTraits source, boolean isKey) {
    return new Shape.Field(
        name,
        null,
        null,
        Shape.Wire.UNKNOWN,
        source.sendsUnchangedAsNull()
            ? new Shape.HiddenToast(column -> !showsToast(column), placeholder.asBooleans())
            : null,
        column ->
            new SchemalessValueReader(
                adapters, source, column, adapters.options().cutsNanos() && !isKey));
  }

  private @Nullable String lookalike(ColumnType type) {
    return type.name().equals("boolean[]") ? placeholder.asBooleans() : null;
  }

  /** A serial column shows the default 0. */
  private static Shape.OldRows oldRows(Schema schema, ColumnType type, @Nullable String fill) {
    if (fill != null) {
      return FieldAccess.text(propagated(schema, "type")).matches("(?i).*serial\\d?")
          ? Shape.OldRows.HIDDEN
          : Shape.OldRows.SHOWN;
    }
    if (!schema.isOptional() || schema.defaultValue() != null) {
      return Shape.OldRows.HIDDEN;
    }
    boolean showsDefaults =
        !type.array()
            && !type.name().equals("numeric")
            && (type.isNumber()
                || type.isText()
                || type.isTemporal()
                || type.isBits()
                || type.isJson()
                || Set.of("boolean", "uuid").contains(type.base()));
    return showsDefaults ? Shape.OldRows.SHOWN : Shape.OldRows.UNTOLD;
  }

  /** Debezium shows a function such as now() as its type's zero. */
  private @Nullable String constantDefault(Schema schema, WireType wire) {
    if (schema.defaultValue() == null) {
      return null;
    }
    try {
      String text = wire.encoder().apply(schema.defaultValue());
      if (ColumnType.of(wire.type()).isTemporal()) {
        text = TimeLiterals.toMicros(text, adapters.options().cutsNanos());
      }
      boolean function =
          wire.type().equals("text")
              ? text.equals("CURRENT_USER")
              : STANDS_FOR_FUNCTION.matcher(text).matches();
      return function ? null : text;
    } catch (IllegalArgumentException | DateTimeException e) {
      return null;
    }
  }

  /**
   * Whether the type is known never to be large, or to have a placeholder. Debezium sends an
   * unchanged large value of any other type as a plain null.
   */
  private boolean showsToast(Schema schema, ColumnType type) {
    Schema element = type.array() ? schema.valueSchema() : schema;
    if (type.array()) {
      return type.isText() ? element.name() == null && showsToast(type) : showsToast(type);
    }
    return type.isAlwaysSmall()
        || switch (element.type()) {
          case STRING -> element.name() == null || SAFE_STRINGS.matcher(element.name()).matches();
          case BYTES, MAP -> element.name() == null;
          default -> false;
        };
  }

  private boolean showsToast(ColumnType type) {
    if (type.array()) {
      // In hex mode an array of bytea looks like one of text, and has no placeholder.
      return (type.isText() || type.base().equals("bytea"))
          ? !adapters.options().binaryMode().equals("hex")
          : SAFE_ELEMENTS.contains(type.base());
    }
    return type.isAlwaysSmall()
        || type.isText()
        || type.isJson()
        || type.base().equals("bytea")
        || type.base().equals("xml")
        || type.isExtension("hstore");
  }

  private static String form(Schema schema) {
    String form =
        schema.type() == Schema.Type.ARRAY
            ? form(schema.valueSchema()) + "[]"
            : Objects.requireNonNullElse(schema.name(), schema.type().name());
    Map<String, String> parameters = Objects.requireNonNullElse(schema.parameters(), Map.of());
    return form
        + (propagated(schema, "type") == null ? "" : " propagated")
        + (parameters.containsKey("masked") || parameters.containsKey("truncateLength")
            ? Shape.Wire.MASKED
            : "");
  }

  private Set<String> otherTypes(Schema schema, ColumnType type) {
    boolean string = (type.array() ? schema.valueSchema() : schema).type() == Schema.Type.STRING;
    if (type.isJson()) {
      return Set.of("json", "jsonb");
    }
    if (string && type.base().equals("text")) {
      Set<String> types = new HashSet<>(ColumnType.SENT_AS_TEXT);
      types.addAll(Set.of("numeric", "double precision"));
      if (!adapters.options().binaryMode().equals("bytes")) {
        types.add("bytea");
      }
      return types;
    }
    if (string && propagated(schema, "type") != null) {
      return type.isNumber() ? Set.of("text", "numeric", "double precision") : Set.of("text");
    }
    return Set.of();
  }
}
