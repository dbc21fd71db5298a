package dev.pawl.source;

import org.jspecify.annotations.Nullable;

/**
 * A transaction's global id, which it keeps on every server that replicates it.
 *
 * @param server the id of the server where it began
 * @param series what its number counts within: a server's UUID, or MariaDB's domain
 * @param time its source time
 */
public record Gtid(long server, String series, long number, long time) {

  /**
   * Takes MySQL's uuid:number or MariaDB's domain-server-number. Returns null for anything else.
   */
  static @Nullable Gtid parse(String text, long server, long time) {
    int colon = text.lastIndexOf(':');
    int beforeNumber = colon >= 0 ? colon : text.lastIndexOf('-');
    long number = SourceBlock.countOf(text.substring(beforeNumber + 1));
    return beforeNumber < 0 || number < 0
        ? null
        : new Gtid(server, text.substring(0, colon >= 0 ? colon : text.indexOf('-')), number, time);
  }

  public boolean isFromSameServerAs(Gtid other) {
    return server == other.server && series.equals(other.series);
  }

  /** Whether this is later than another and has no higher number, as after a restore. */
  public boolean reusesNumbersOf(Gtid other) {
    return series.equals(other.series) && number <= other.number && time > other.time;
  }
}
