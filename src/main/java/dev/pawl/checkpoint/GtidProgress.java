package dev.pawl.checkpoint;

import dev.pawl.source.Gtid;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How far each of a source's servers has come on one partition. Global ids outlast a failover,
 * which positions do not.
 *
 * @param latest each server's last transaction, with the server that wrote last at the end
 */
public record GtidProgress(List<Gtid> latest) {
  static final GtidProgress NONE = new GtidProgress(List.of());

  GtidProgress after(@Nullable Gtid gtid) {
    if (gtid == null || hasReached(gtid, gtid.number())) {
      return this;
    }
    return new GtidProgress(
        Stream.concat(
                latest.stream().filter(known -> !known.isFromSameServerAs(gtid)), Stream.of(gtid))
            .toList());
  }

  /**
   * Whether a transaction is known to have ended: its server has come further, or another has
   * followed.
   */
  boolean hasPassed(@Nullable Gtid gtid) {
    Gtid last = last();
    return gtid != null
        && last != null
        && hasReached(gtid, gtid.number() + (last.isFromSameServerAs(gtid) ? 1 : 0));
  }

  private boolean hasReached(Gtid gtid, long number) {
    for (Gtid known : latest) {
      if (known.isFromSameServerAs(gtid)
          && number <= known.number()
          && gtid.time() <= known.time()) {
        return true;
      }
    }
    return false;
  }

  /** Whether a transaction follows the last one, on the same server. */
  boolean isContinuedBy(@Nullable Gtid gtid) {
    Gtid last = last();
    return gtid != null
        && last != null
        && last.isFromSameServerAs(gtid)
        && gtid.number() > last.number();
  }

  /** The server that wrote before that of one of the latest transactions, or 0. */
  public long serverBefore(Gtid gtid) {
    int place = latest.indexOf(gtid);
    return place > 0 ? latest.get(place - 1).server() : 0;
  }

  private @Nullable Gtid last() {
    return latest.isEmpty() ? null : latest.get(latest.size() - 1);
  }

  /** The servers that have written since an earlier state, oldest first, if the last is another. */
  public List<Gtid> newServersSince(GtidProgress earlier) {
    Gtid was = earlier.last();
    Gtid now = last();
    return now == null || (was != null && was.server() == now.server())
        ? List.of()
        : latest.stream().filter(gtid -> !earlier.latest.contains(gtid)).toList();
  }
}
