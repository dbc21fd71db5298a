package dev.pawl.schema;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Shape;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A shape that a table has had, with the position and source time of the record that brought it.
 *
 * @param sentAt when that record was sent, or 0 if that is not known
 * @param replaces false for a table's first shape
 * @param newForm whether the source connector's settings changed with it
 * @param omitted as in {@link Shape#omitted}
 */
public record RecordedShape(
    Position since,
    long time,
    @JsonProperty("slots") List<FieldBinding> bindings,
    long sentAt,
    boolean replaces,
    boolean newForm,
    @JsonSetter(nulls = Nulls.AS_EMPTY) List<String> omitted) {

  RecordedShape inEpoch(int epoch) {
    return new RecordedShape(
        since.inEpoch(epoch), time, bindings, sentAt, replaces, newForm, omitted);
  }

  RecordedShape renaming(String from, String to) {
    return new RecordedShape(
        since,
        time,
        bindings.stream().map(binding -> binding.renaming(from, to)).toList(),
        sentAt,
        replaces,
        newForm,
        omitted);
  }

  /** A restarted source sends earlier changes again, and they now have this shape. */
  boolean mayHaveReshaped(PlacedChange placed) {
    return replaces && placed.time() <= sentAt;
  }

  /**
   * A snapshot of a restored source lies below the old log, so only its times show that it is
   * later.
   */
  boolean precedesRead(PlacedChange placed) {
    return placed.op() == Operation.READ
        && sentAt != 0
        && SourceTime.isClearlyLater(placed.time(), time)
        && SourceTime.isClearlyLater(1000 * placed.record().sentAt(), sentAt);
  }

  List<String> fields() {
    return bindings.stream().map(FieldBinding::field).toList();
  }

  @Nullable FieldBinding binding(String field) {
    return bindings.stream()
        .filter(binding -> binding.field().equals(field))
        .findFirst()
        .orElse(null);
  }

  public @Nullable FieldBinding bindingTo(String column) {
    return bindings.stream()
        .filter(binding -> binding.column().equals(column))
        .findFirst()
        .orElse(null);
  }

  boolean isTyped() {
    return bindings.stream().allMatch(binding -> binding.type() != null);
  }

  /** Whether a record has the same columns, and the field lists now leave out others of them. */
  boolean differsInListsOnly(Shape shape) {
    return !omitted.equals(shape.omitted())
        && union(fields(), omitted).equals(union(shape.names(), shape.omitted()));
  }

  private static Set<String> union(List<String> some, List<String> others) {
    return Stream.concat(some.stream(), others.stream()).collect(Collectors.toSet());
  }

  public boolean describes(Shape shape) {
    return omitted.equals(shape.omitted())
        && bindings.size() == shape.fields().size()
        && IntStream.range(0, bindings.size())
            .allMatch(i -> bindings.get(i).describes(shape.fields().get(i)));
  }
}
