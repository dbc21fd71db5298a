package dev.pawl.debezium;

import dev.pawl.core.Code;
import dev.pawl.core.Image;
import dev.pawl.core.Shape;
import dev.pawl.core.Source;
import dev.pawl.core.Stop;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Turns a struct, or the map of a record without a schema, into an {@link Image}. */
final class Images {
  /** Some converters make a new schema object for each record, so the caches must have an end. */
  private static final int MAX_CACHED_FIELDS = 50_000;

  /**
   * An image in which {@code flawedColumn}, if there is one, was left null because of {@code why}.
   */
  record Read(Image image, @Nullable String flawedColumn, String why) {
    @Nullable Stop flaw(Object table) {
      return flawedColumn == null
          ? null
          : new Stop(
              Code.UNSTORABLE_VALUE,
              "the value for column " + flawedColumn + " of " + table + " " + why,
              "set errors.tolerance=all or skip this record, then mend the row at the source so that it is sent again");
    }
  }

  private record Reader(
      Shape shape, List<@Nullable Field> fields, List<Function<Object, String>> encoders) {}

  private record Spec(Object schemaOrNames, Source.Kind source, Predicate<String> columns) {}

  private final Placeholder placeholder;
  private final Columns describer;
  private final Map<Spec, Reader> readers = new HashMap<>();
  private final IdentityHashMap<Schema, Map.Entry<Spec, Reader>> lastOfSchema =
      new IdentityHashMap<>();
  private int cachedFields;

  Images(Placeholder placeholder, Adapters adapters) {
    this.placeholder = placeholder;
    describer = new Columns(placeholder, adapters);
  }

  /** Reads the fields that {@code columns} accepts. */
  Read read(Object row, Source.Kind source, Predicate<String> columns) {
    String flawedColumn = null;
    String why = "";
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
      } catch (RuntimeException e) {
        // Only the encoders' own messages are known not to quote the value.
        flawedColumn = name;
        why =
            e.getClass() == IllegalArgumentException.class
                ? String.valueOf(e.getMessage())
                : "does not fit its own schema";
      }
    }
    return new Read(new Image(reader.shape(), values), flawedColumn, why);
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
                .map(name -> describer.untyped(name, spec.source()))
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
        described.add(describer.typed(field, wire, spec.source()));
        fields.add(field);
        encoders.add(wire.encoder());
      }
    }
    return new Reader(new Shape(described), fields, encoders);
  }
}
