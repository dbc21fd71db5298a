package dev.pawl.schema;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.Shape;
import dev.pawl.source.Operation;
import dev.pawl.source.Position;
import dev.pawl.source.SourceTime;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A shape that a table has had, with the position and source time of the record that brought it.
 *
 * @param sentAt when that record was sent, or 0 if that is not known
 * @param replaces false for a table's first shape
 * @param newForm whether the source connector's settings changed with it
 */
public record RecordedShape(
    Position since,
    long time,
    @JsonProperty("slots") List<FieldBinding> bindings,
    long sentAt,
    boolean replaces,
    boolean newForm) {

  RecordedShape inEpoch(int epoch) {
    return new RecordedShape(since.inEpoch(epoch), time, bindings, sentAt, replaces, newForm);
  }

  RecordedShape renaming(String from, String to) {
    return new RecordedShape(
        since,
        time,
        bindings.stream().map(binding -> binding.renaming(from, to)).toList(),
        sentAt,
        replaces,
        newForm);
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

  public boolean describes(Shape shape) {
    return bindings.size() == shape.fields().size()
        && IntStream.range(0, bindings.size())
            .allMatch(i -> bindings.get(i).describes(shape.fields().get(i)));
  }
}
