package dev.pawl.schema;

import com.fasterxml.jackson.annotation.JsonProperty;
import dev.pawl.model.Shape;
import dev.pawl.source.Position;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A shape that a table has had, with the position and source time of the record that brought it.
 *
 * @param metAt when that record was sent. A restarted source sends changes up to that time again,
 *     and they now have this shape. It is 0 for a table's first shape.
 * @param newForm whether the source connector's settings changed with it
 */
public record RecordedShape(
    Position since,
    long time,
    @JsonProperty("slots") List<FieldBinding> bindings,
    long metAt,
    boolean newForm) {

  RecordedShape inEpoch(int epoch) {
    return new RecordedShape(since.inEpoch(epoch), time, bindings, metAt, newForm);
  }

  RecordedShape renaming(String from, String to) {
    return new RecordedShape(
        since,
        time,
        bindings.stream().map(binding -> binding.renaming(from, to)).toList(),
        metAt,
        newForm);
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
