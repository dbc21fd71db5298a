package dev.pawl.postgres;

import static java.util.Objects.requireNonNull;

import dev.pawl.core.Arrival;
import dev.pawl.core.Change;
import dev.pawl.core.Change.Op;
import dev.pawl.core.Image;
import dev.pawl.core.Position;
import dev.pawl.core.Rule;
import dev.pawl.core.Shape;
import dev.pawl.core.Toast;
import dev.pawl.core.Version;
import dev.pawl.postgres.Table.Column;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Finds the values that a change leaves out: in the stored row, or under the row's old key. */
final class Completion implements Rule.Context {
  private static final int[] NONE = {};

  private final Db db;
  private final Table table;
  private final List<Arrival> arrivals;
  private final KeyChanges keyChanges;
  private final Toast toast;
  private final boolean keyHasSpellings;
  private @Nullable Map<Long, List<Position>> rejected;
  private @Nullable List<Unapplied.Range> unapplied;

  Completion(
      Db db,
      Table table,
      List<Arrival> arrivals,
      KeyChanges keyChanges,
      Toast.DoubtfulNull policy) {
    this.db = db;
    this.table = table;
    this.arrivals = arrivals;
    this.keyChanges = keyChanges;
    keyHasSpellings = table.keyHasSpellings();
    toast =
        new Toast(
            table.name,
            table.columns.stream().map(Column::name).toList(),
            table.columns.stream().map(Column::type).toList(),
            policy);
  }

  /** The nulls that may stand for unchanged values. With a before-image, every value is sent. */
  static int[] doubtful(Arrival arrival, Mapping mapping, @Nullable String[] after) {
    boolean continues =
        arrival.op() == Op.UPDATE
            ? arrival.change().before() == null
            : arrival.change().keyChange();
    return continues && mapping.hidesToast() ? mapping.doubtfulPlaces(after) : NONE;
  }

  @Override
  public @Nullable String[] complete(Arrival arrival, @Nullable String[] after, Version version) {
    Change change = arrival.change();
    Shape shape = requireNonNull(change.after()).shape();
    int[] doubts =
        shape.hidesToast()
            ? doubtful(arrival, requireNonNull(table.mappings.find(shape, arrival)), after)
            : NONE;
    boolean hasPlaceholder = Image.hasUnchanged(after);
    if (change.keyChange()) {
      if ((hasPlaceholder || doubts.length > 0)
          && !keyChanges.hasOtherHalf(arrival)
          && !arrival.settled()) {
        throw Toast.awaited();
      }
      @Nullable String[] old = keyChanges.create(arrival);
      // A snapshot taken after the change knows the row under its new key only.
      return toast.fill(
          after, doubts, old == null && version.time() > arrival.time() ? version.row() : old);
    }
    if (!hasPlaceholder && doubts.length == 0) {
      return after;
    }
    if (hasPlaceholder && followsRejected(arrival, version)) {
      throw toast.missing(
          after, "an earlier record that may have changed it was rejected or skipped");
    }
    if (hasPlaceholder && hasMoved(arrival, version) && !arrival.settled()) {
      throw Toast.awaited();
    }
    return toast.fill(after, doubts, arrival.op() == Op.CREATE ? null : version.row());
  }

  @Override
  public void handOver(Arrival arrival, Version version) {
    if ((version.row() == null || hasMoved(arrival, version))
        && !keyChanges.hasOtherHalf(arrival)
        && !arrival.settled()) {
      throw Toast.awaited();
    }
    keyChanges.delete(arrival, followsRejected(arrival, version) ? null : version.row());
  }

  /** After partitions were added, the key's old partition may still hold a later value. */
  private static boolean hasMoved(Arrival arrival, Version version) {
    return version.origin() != 0 && version.origin() != arrival.checkpoint().origin();
  }

  private boolean followsRejected(Arrival arrival, Version version) {
    if (rejected == null || unapplied == null) {
      rejected = Rejected.positions(db, table.name, arrivals);
      unapplied = Unapplied.among(db, arrivals);
    }
    if (unapplied.stream().anyMatch(range -> range.liesBetween(version, arrival))) {
      return true;
    }
    return !rejected.isEmpty()
        && rejected.getOrDefault(arrival.change().key().hash(), List.of()).stream()
            .anyMatch(
                position ->
                    version.seen().isBelow(position) && position.isBelow(arrival.position()));
  }

  @Override
  public boolean sameRow(@Nullable String[] a, @Nullable String[] b) {
    return new StoredVersions(db, table).sameRow(a, b);
  }

  @Override
  public boolean mayDifferFromItsFirstCopy(Arrival arrival) {
    Image after = arrival.change().after();
    return after != null && table.mappings.mayDifferFromItsFirstCopy(arrival, after.shape());
  }

  @Override
  public boolean keyHasSpellings() {
    return keyHasSpellings;
  }
}
