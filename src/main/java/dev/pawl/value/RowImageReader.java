package dev.pawl.value;

import static java.util.Objects.requireNonNull;

import dev.pawl.model.ChangeSource;
import dev.pawl.model.ColumnType;
import dev.pawl.model.FieldLists;
import dev.pawl.model.LruCache;
import dev.pawl.model.RowImage;
import dev.pawl.model.Shape;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.source.SourceTraits;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Turns a struct, or the map of a record without a schema, into a {@link RowImage}. */
public final class RowImageReader {
  /** Some converters make a new schema object for each record, so the caches must have an end. */
  private static final int MAX_CACHED_FIELDS = 50_000;

  public static final Predicate<String> EVERY_FIELD = Objects::nonNull;

  /**
   * An image in which {@code flawedColumn}, if there is one, was left null because of {@code why}.
   */
  public record Read(RowImage image, @Nullable String flawedColumn, String why) {
    public @Nullable Stop valueError(Object table) {
      return flawedColumn == null
          ? null
          : new Stop(
              StopCode.UNSTORABLE_VALUE,
              "the value for column " + flawedColumn + " of " + table + " " + why,
              "set errors.tolerance=all or skip this record, then fix the row at the source so that it is sent again");
    }
  }

  private record Reader(
      Shape shape,
      List<@Nullable Field> fields,
      List<Function<Object, String>> encoders,
      BitSet times) {}

  /** A key is read as it is, since a changed one could be taken for another. */
  private record Spec(
      Object schemaOrNames,
      SourceTraits source,
      Predicate<String> columns,
      FieldLists.Filter filter,
      boolean isKey) {}

  private final ValueOptions options;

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
          && spec.columns().equals(same.spec.columns())
          && spec.filter().equals(same.spec.filter())
          && spec.isKey() == same.spec.isKey();
    }

    @Override
    public int hashCode() {
      return System.identityHashCode(spec.schemaOrNames());
    }
  }

  private static <K> LruCache<K, Reader> newCache() {
    return new LruCache<>(MAX_CACHED_FIELDS, (key, reader) -> reader.fields().size() + 1);
  }

  public RowImageReader(ValueOptions options) {
    this.options = options;
    placeholder = new ToastPlaceholder(options.placeholder());
    describer = new ColumnDescriber(placeholder, new ValueAdapter(options));
  }

  /** Reads the fields that {@code columns} accepts, less those that the field lists leave out. */
  public Read readRow(Object row, ChangeSource source, Predicate<String> columns) {
    return read(
        row, new Spec(schemaOrNames(row), source.traits(), columns, source.fields(), false));
  }

  public Read readWhole(Struct row, SourceTraits source) {
    return read(row, new Spec(row.schema(), source, EVERY_FIELD, FieldLists.Filter.ALL, false));
  }

  public Read readKey(Object keyOrRow, SourceTraits source, Predicate<String> columns) {
    return read(
        keyOrRow, new Spec(schemaOrNames(keyOrRow), source, columns, FieldLists.Filter.ALL, true));
  }

  private static Object schemaOrNames(Object row) {
    return row instanceof Struct struct ? struct.schema() : List.copyOf(((Map<?, ?>) row).keySet());
  }

  private Read read(Object row, Spec spec) {
    String flawedColumn = null;
    String why = "";
    int cutDigits = 0;
    SourceTraits source = spec.source();
    Reader reader =
        row instanceof Struct
            ? byIdentity.computeIfAbsent(
                new SameSchema(spec), same -> readers.computeIfAbsent(spec, this::typed))
            : readers.computeIfAbsent(spec, this::untyped);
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
        String text =
            source.sendsPlaceholders() && placeholder.matches(value)
                ? RowImage.UNCHANGED
                : reader.encoders().get(i).apply(value);
        if (reader.times().get(i)) {
          cutDigits = spec.isKey() ? 1000 * cutDigits + TimeLiterals.nanosOf(text) : 0;
          text = TimeLiterals.toMicros(text, options.cutsNanos());
        }
        values[i] = text;
      } catch (RuntimeException e) {
        // Only the encoders' own messages are known not to quote the value.
        flawedColumn = name;
        why =
            e.getClass() == IllegalArgumentException.class
                ? String.valueOf(e.getMessage())
                : "does not fit its own schema";
      }
    }
    return new Read(new RowImage(reader.shape(), values, cutDigits), flawedColumn, why);
  }

  private Reader untyped(Spec spec) {
    List<String> names =
        ((List<?>) spec.schemaOrNames())
            .stream().map(String::valueOf).filter(spec.columns()).sorted().toList();
    List<Shape.Field> fields =
        names.stream()
            .filter(spec.filter()::keeps)
            .map(name -> describer.untyped(name, spec.source(), spec.isKey()))
            .toList();
    return new Reader(
        new Shape(fields, omitted(names.stream(), spec)),
        Collections.nCopies(fields.size(), null),
        Collections.nCopies(fields.size(), lenient(Literals::json, ColumnType.of("json"), spec)),
        new BitSet());
  }

  private static List<String> omitted(Stream<String> names, Spec spec) {
    return names.filter(spec.columns()).filter(name -> !spec.filter().keeps(name)).toList();
  }

  private Function<Object, String> lenient(
      Function<Object, String> encoder, ColumnType type, Spec spec) {
    return options.removesNul() && !spec.isKey()
        ? value ->
            NulRemover.fromJsonIn(type, encoder.apply(requireNonNull(NulRemover.from(value))))
        : encoder;
  }

  private Reader typed(Spec spec) {
    List<Shape.Field> described = new ArrayList<>();
    List<@Nullable Field> fields = new ArrayList<>();
    List<Function<Object, String>> encoders = new ArrayList<>();
    BitSet times = new BitSet();
    List<Field> all = ((Schema) spec.schemaOrNames()).fields();
    for (Field field : all) {
      if (spec.columns().test(field.name()) && spec.filter().keeps(field.name())) {
        WireType wire = WireType.of(field.schema(), spec.source());
        described.add(describer.typed(field, wire, spec.source()));
        times.set(fields.size(), ColumnType.of(wire.type()).isTemporal());
        fields.add(field);
        encoders.add(lenient(wire.encoder(), ColumnType.of(wire.type()), spec));
      }
    }
    return new Reader(
        new Shape(described, omitted(all.stream().map(Field::name), spec)),
        fields,
        encoders,
        times);
  }
}
