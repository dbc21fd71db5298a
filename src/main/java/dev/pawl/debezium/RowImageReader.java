package dev.pawl.debezium;

import dev.pawl.model.LruCache;
import dev.pawl.model.RowImage;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.SourceTraits;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Turns a struct, or the map of a record without a schema, into an {@link RowImage}. */
final class RowImageReader {
  /** Some converters make a new schema object for each record, so the caches must have an end. */
  private static final int MAX_CACHED_FIELDS = 50_000;

  /**
   * An image in which {@code flawedColumn}, if there is one, was left null because of {@code why}.
   */
  record Read(RowImage image, @Nullable String flawedColumn, String why) {
    @Nullable Stop valueError(Object table) {
      return flawedColumn == null
          ? null
          : new Stop(
              StopCode.UNSTORABLE_VALUE,
              "the value for column " + flawedColumn + " of " + table + " " + why,
              "set errors.tolerance=all or skip this record, then mend the row at the source so that it is sent again");
    }
  }

  private record Reader(
      Shape shape, List<@Nullable Field> fields, List<Function<Object, String>> encoders) {}

  private record Spec(Object schemaOrNames, SourceTraits source, Predicate<String> columns) {}

  private final ToastPlaceholder placeholder;
  private final ColumnDescriber describer;
  private final LruCache<Spec, Reader> readers = newCache();

  /** Hashing a schema costs more than reading a row, so its identity is tried first. */
  private final LruCache<SameSchema, Reader> byIdentity = newCache();

  private record SameSchema(Spec spec) {
    @Override
    @SuppressWarnings("ReferenceEquality")
    public boolean equals(@Nullable Object other) {
      return other instanceof SameSchema same
          && spec.schemaOrNames() == same.spec.schemaOrNames()
          && spec.source().equals(same.spec.source())
          && spec.columns().equals(same.spec.columns());
    }

    @Override
    public int hashCode() {
      return System.identityHashCode(spec.schemaOrNames());
    }
  }

  private static <K> LruCache<K, Reader> newCache() {
    return new LruCache<>(MAX_CACHED_FIELDS, (key, reader) -> reader.fields().size() + 1);
  }

  RowImageReader(ToastPlaceholder placeholder, ValueAdapter adapters) {
    this.placeholder = placeholder;
    describer = new ColumnDescriber(placeholder, adapters);
  }

  /** Reads the fields that {@code columns} accepts. */
  Read read(Object row, SourceTraits source, Predicate<String> columns) {
    String flawedColumn = null;
    String why = "";
    Reader reader = reader(row, source, columns);
    @Nullable String[] values = new String[reader.fields().size()];
    for (int i = 0; i < values.length; i++) {
      String name = reader.shape().fields().get(i).name();
      Field field = reader.fields().get(i);
      Object value =
          field == null || field.schema().defaultValue() != null
              ? FieldAccess.get(row, name)
              : ((Struct) row).get(field);
      if (value == null) {
        continue;
      }
      try {
        values[i] =
            source.sendsPlaceholders() && placeholder.matches(value)
                ? RowImage.UNCHANGED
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
    return new Read(new RowImage(reader.shape(), values), flawedColumn, why);
  }

  private Reader reader(Object row, SourceTraits source, Predicate<String> columns) {

    if (!(row instanceof Struct struct)) {
      return readers.computeIfAbsent(
          new Spec(List.copyOf(((Map<?, ?>) row).keySet()), source, columns), this::untyped);
    }
    return byIdentity.computeIfAbsent(
        new SameSchema(new Spec(struct.schema(), source, columns)),
        same -> readers.computeIfAbsent(same.spec(), this::typed));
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
