package dev.pawl.schema;

import static java.util.Objects.requireNonNull;

import dev.pawl.checkpoint.PlacedChange;
import dev.pawl.model.ChangeSource;
import dev.pawl.model.ChangeSource.Grouping;
import dev.pawl.model.TableName;
import dev.pawl.rule.TruncateFloor;
import dev.pawl.source.Feed;
import dev.pawl.source.ReadPoint;
import dev.pawl.source.StepBack;
import dev.pawl.sweep.SweepMark;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One of the source tables that feed a target.
 *
 * @param feed as of epoch {@code feedEpoch}; null until a record has named it, and for `pawl sync`
 * @param requested as in {@link ChangeSource}, if that is not the target itself
 * @param topic the one that it first came through
 * @param repaired for a table without a key, its last repair. Every change that this saw is
 *     accounted for.
 * @param scatters whether some record has come without a key of its own
 * @param keyOnly whether the only shape is the key of a delete, which says nothing of other columns
 * @param shapes oldest first
 */
public record SourceTable(
    @Nullable Feed feed,
    int feedEpoch,
    @Nullable TableName requested,
    @Nullable String topic,
    Grouping grouping,
    boolean scatters,
    TruncateFloor floor,
    @Nullable SweepMark swept,
    @Nullable ReadPoint repaired,
    boolean keyOnly,
    List<RecordedShape> shapes) {
  static final SourceTable NEW =
      new SourceTable(
          null,
          0,
          null,
          null,
          Grouping.ALONE,
          false,
          TruncateFloor.NONE,
          null,
          null,
          false,
          List.of());

  /** A partition that has had no record, whose rows a repair is to bring. */
  public static SourceTable ofPartition(Feed feed, int epoch) {
    return new SourceTable(
        feed,
        epoch,
        null,
        null,
        Grouping.MERGED,
        false,
        TruncateFloor.NONE,
        null,
        null,
        false,
        List.of());
  }

  /** The table as a change shows it. A change from an earlier epoch may be from a former feed. */
  SourceTable showing(PlacedChange placed) {
    ChangeSource source = requireNonNull(placed.change().source());
    int epoch = placed.position().epoch();
    boolean replaced = feed == null || epoch > feedEpoch;
    return new SourceTable(
        replaced ? source.feed() : feed,
        replaced ? epoch : feedEpoch,
        source.requested().equals(source.target()) ? requested : source.requested(),
        replaced || topic == null ? placed.record().partition().topic() : topic,
        source.grouping() == Grouping.ALONE ? grouping : source.grouping(),
        scatters || placed.change().isKeyed(ChangeSource.Keying.DECLARED),
        floor,
        swept,
        repaired,
        keyOnly,
        shapes);
  }

  public SourceTable withFloor(TruncateFloor other) {
    return new SourceTable(
        feed, feedEpoch, requested, topic, grouping, scatters, other, swept, repaired, keyOnly,
        shapes);
  }

  public SourceTable withSweep(SweepMark mark) {
    return swept != null && mark.position().isBelow(swept.position())
        ? this
        : new SourceTable(
            feed, feedEpoch, requested, topic, grouping, scatters, floor, mark, repaired, keyOnly,
            shapes);
  }

  public SourceTable repairedAt(ReadPoint point) {
    return new SourceTable(
        feed, feedEpoch, requested, topic, grouping, scatters, floor, swept, point, keyOnly,
        shapes);
  }

  SourceTable withShapes(List<RecordedShape> all, boolean onlyAKey) {
    return new SourceTable(
        feed, feedEpoch, requested, topic, grouping, scatters, floor, swept, repaired, onlyAKey,
        all);
  }

  SourceTable renaming(String from, String to) {
    return withShapes(shapes.stream().map(shape -> shape.renaming(from, to)).toList(), keyOnly);
  }

  public boolean isConcernedBy(StepBack step) {
    return feed != null && step.concerns(feed);
  }

  /** The table with the shapes and the floor that belong to a new log moved into its epoch. */
  public SourceTable liftedInto(int epoch, StepBack step) {
    SourceTable lifted =
        withShapes(
            shapes.stream()
                .map(
                    shape ->
                        step.includes(shape.since(), shape.time()) ? shape.inEpoch(epoch) : shape)
                .toList(),
            keyOnly);
    return !floor.equals(TruncateFloor.NONE) && step.includes(floor.position(), floor.time())
        ? lifted.withFloor(new TruncateFloor(floor.position().inEpoch(epoch), floor.time()))
        : lifted;
  }

  public @Nullable RecordedShape newest() {
    return shapes.isEmpty() ? null : shapes.get(shapes.size() - 1);
  }

  /** The field that each column last held. */
  Map<String, String> fieldsByColumn() {
    Map<String, String> fields = new HashMap<>();
    shapes.forEach(
        shape ->
            shape.bindings().forEach(binding -> fields.put(binding.column(), binding.field())));
    return fields;
  }

  /** The last binding of a field, if it ever had one. */
  @Nullable FieldBinding binding(String field) {
    for (int i = shapes.size() - 1; i >= 0; i--) {
      FieldBinding binding = shapes.get(i).binding(field);
      if (binding != null) {
        return binding;
      }
    }
    return null;
  }
}
