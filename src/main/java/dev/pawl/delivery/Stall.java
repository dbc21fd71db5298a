package dev.pawl.delivery;

import dev.pawl.core.Code;
import dev.pawl.core.Entry;
import dev.pawl.core.Stop;
import java.time.Duration;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Times the wait for a source transaction that stays as short as it is. Time counts only at the
 * log's end, because the connector may be paused or behind.
 */
final class Stall {
  private static final Logger LOG = LoggerFactory.getLogger(Stall.class);
  private static final long LOG_AFTER_MILLIS = 10_000;
  private static final long LOOK_EVERY_MILLIS = 500;
  private static final String WAIT = "transaction";

  private final long timeoutMillis;
  private String waitingFor = "";
  private long since;
  private final Waits waits;
  private boolean logged;

  /** Whether the last look found nothing more in Kafka, since when, and when that look was. */
  private boolean atEnd;

  private long atEndSince;
  private long lookedAt;

  Stall(Duration timeout, Waits waits) {
    this.waits = waits;
    timeoutMillis = timeout.toMillis();
  }

  /**
   * Notes what is lacking, if anything, and stops at the first waiting entry once that is too long.
   */
  void watch(String lacks, Optional<Entry> first) {
    long now = System.currentTimeMillis();
    if (lacks.isEmpty() || !lacks.equals(waitingFor)) {
      waitingFor = lacks;
      since = now;
      atEnd = false;
      logged = false;
      waits.end(WAIT);
    } else if (atEnd && lookedAt - atEndSince >= timeoutMillis) {
      Stop stop =
          new Stop(
              Code.INCOMPLETE_TRANSACTION,
              lacks,
              "remove the filter or add the topic, then restart the task; or run `pawl accept` to apply what there is");
      throw first.map(entry -> stop.at(entry.site())).orElse(stop);
    } else {
      waits.begin(WAIT, "a whole transaction: " + lacks);
      if (!logged && now - since > Math.min(LOG_AFTER_MILLIS, timeoutMillis / 2)) {
        logged = true;
        LOG.warn("Waiting: {}", lacks);
      }
    }
  }

  /** Whether it is time to look whether Kafka has more. */
  boolean wantsALook() {
    return !waitingFor.isEmpty()
        && System.currentTimeMillis() - Math.max(since, lookedAt) > LOOK_EVERY_MILLIS;
  }

  void looked(boolean foundNothingMore) {
    lookedAt = System.currentTimeMillis();
    atEndSince = atEnd ? atEndSince : lookedAt;
    atEnd = foundNothingMore;
  }

  void end() {
    waits.end(WAIT);
    waitingFor = "";
  }
}
