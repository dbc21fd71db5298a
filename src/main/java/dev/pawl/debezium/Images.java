package dev.pawl.debezium;

import dev.pawl.core.Code;
import dev.pawl.core.ColumnType;
import dev.pawl.core.Image;
import dev.pawl.core.Shape;
import dev.pawl.core.Source;
import dev.pawl.core.Stop;
import java.time.DateTimeException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Turns a struct, or the map of a record without a schema, into an {@link Image}. */
final class Images {
  /** Some converters make a new schema object for each record, so the caches must have an end. */
  private static final int MAX_CACHED_FIELDS = 50_000;

  private static final Pattern STANDS_FOR_FUNCTION =
      Pattern.compile("1970-01-01([T ]00:00(:00(\\.0+)?)?(Z|\\+00(:00)?)?)?|0{8}(-0{4}){3}-0{12}");

  private record Reader(
      Shape shape, List<@Nullable Field> fields, List<Function<Object, String>> encoders) {}

  private record Spec(Object schemaOrNames, Source.Kind source, Predicate<String> columns) {}

  private final Placeholder placeholder;
  private final Adapters adapters;
  private final Map<Spec, Reader> readers = new HashMap<>();
  private final IdentityHashMap<Schema, Map.Entry<Spec, Reader>> lastOfSchema =
      new IdentityHashMap<>();
  private int cachedFields;
  private @Nullable String flawedColumn;
  private String flaw = "";

  Images(Placeholder placeholder, Adapters adapters) {
    this.placeholder = placeholder;
    this.adapters = adapters;
  }

  /** Reads the fields that {@code columns} accepts. One that cannot be stored is left null. */
  Image read(Object row, Source.Kind source, Predicate<String> columns) {
    flawedColumn = null;
    Reader reader = reader(row, source, columns);
    @Nullable String[] values = new String[reader.fields().size()];
    for (int i = 0; i < values.length; i++) {
      String name = reader.shape().fields().get(i).name();
      Field field = reader.fields().get(i);
      Object value =
          field == null || field.schema().defaultValue() != null
              ? Fields.get(row, name)
              : ((Struct) row).get(field);
      if (value == null) {
        continue;
      }
      try {
        values[i] =
            source != Source.Kind.BINLOG && placeholder.matches(value)
                ? Image.UNCHANGED
                : reader.encoders().get(i).apply(value);
      } catch (IllegalArgumentException | DateTimeException | ClassCastException e) {
        flawedColumn = name;
        flaw =
            e.getClass() == IllegalArgumentException.class
                ? String.valueOf(e.getMessage())
                : "does not fit its own schema";
      }
    }
    return new Image(reader.shape(), values);
  }

  /** Why a value of the last image cannot be stored, if one cannot. */
  @Nullable Stop flaw(Object table) {
    return flawedColumn == null
        ? null
        : new Stop(
            Code.UNSTORABLE_VALUE,
            "the value for column " + flawedColumn + " of " + table + " " + flaw,
            "mend the row at the source, then skip this record or set errors.tolerance=all");
  }

  private Reader reader(Object row, Source.Kind source, Predicate<String> columns) {
    if (cachedFields > MAX_CACHED_FIELDS) {
      readers.clear();
      lastOfSchema.clear();
      cachedFields = 0;
    }
    if (!(row instanceof Struct struct)) {
      return readers.computeIfAbsent(
          new Spec(List.copyOf(((Map<?, ?>) row).keySet()), source, columns), this::untyped);
    }
    // Hashing a schema costs more than reading a row, so its identity is tried first.
    Map.Entry<Spec, Reader> last = lastOfSchema.get(struct.schema());
    if (last == null
        || last.getKey().source() != source
        || !last.getKey().columns().equals(columns)) {
      Spec spec = new Spec(struct.schema(), source, columns);
      last = Map.entry(spec, readers.computeIfAbsent(spec, this::typed));
      lastOfSchema.put(struct.schema(), last);
      cachedFields += struct.schema().fields().size();
    }
    return last.getValue();
  }

  private Reader untyped(Spec spec) {
    List<Shape.Field> fields =
        ((List<?>) spec.schemaOrNames())
            .stream()
                .map(String::valueOf)
                .filter(spec.columns())
                .sorted()
                .map(name -> new Shape.Field(name, null, null, false, adapters::untyped))
                .toList();
    cachedFields += fields.size() + 1;
    return new Reader(
        new Shape(fields),
        Collections.nCopies(fields.size(), null),
        Collections.nCopies(fields.size(), Literals::json));
  }

  private Reader typed(Spec spec) {
    List<Shape.Field> described = new ArrayList<>();
    List<@Nullable Field> fields = new ArrayList<>();
    List<Function<Object, String>> encoders = new ArrayList<>();
    for (Field field : ((Schema) spec.schemaOrNames()).fields()) {
      if (spec.columns().test(field.name())) {
        WireType wire = WireType.of(field.schema(), spec.source());
        ColumnType type = ColumnType.of(wire.type());
        boolean hidesToast =
            spec.source() == Source.Kind.POSTGRES
                && field.schema().isOptional()
                && hidesToast(field.schema(), type);
        described.add(
            new Shape.Field(
                field.name(),
                type,
                constantDefault(field.schema(), wire),
                hidesToast,
                column -> adapters.typed(type, column)));
        fields.add(field);
        encoders.add(wire.encoder());
      }
    }
    return new Reader(new Shape(described), fields, encoders);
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
  private boolean hidesToast(Schema schema, ColumnType type) {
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
