package dev.pawl.transaction;

import dev.pawl.model.Clock;
import dev.pawl.model.DecodedRecord;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import java.time.Duration;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Times the wait for a source transaction that stays as short as it is. Time counts only at the
 * log's end, because the connector may be paused or behind.
 */
final class IncompleteTransactionTimer {
  private static final Logger LOG = LoggerFactory.getLogger(IncompleteTransactionTimer.class);
  private static final long LOG_AFTER_MILLIS = 10_000;
  private static final long LOOK_EVERY_MILLIS = 500;

  private final long timeoutMillis;
  private String waitingFor = "";
  private long since;
  private final Clock clock;
  private long lastHeldAt;
  private boolean logged;

  /** Whether the last look found nothing more in Kafka, since when, and when that look was. */
  private boolean atEnd;

  private long atEndSince;
  private long lookedAt;

  IncompleteTransactionTimer(Duration timeout, Clock clock) {
    this.clock = clock;
    timeoutMillis = timeout.toMillis();
  }

  /**
   * Notes what is lacking, if anything, and stops at the first waiting record once that is too
   * long.
   */
  void watch(String lacks, Optional<DecodedRecord> first, boolean anyHeld) {
    long now = clock.millis();
    // What is lacking may be behind a held record, whose own wait will end.
    lastHeldAt = anyHeld ? now : lastHeldAt;
    if (lacks.isEmpty() || !lacks.equals(waitingFor)) {
      waitingFor = lacks;
      since = now;
      atEnd = false;
      logged = false;
    } else if (now - lastHeldAt >= timeoutMillis && hasFoundNothingFor(timeoutMillis)) {
      Stop stop =
          new Stop(
              StopCode.INCOMPLETE_TRANSACTION,
              lacks,
              "remove the filter or add the topic, then restart the task; or run `pawl accept` to apply what there is");
      throw new StopException(first.map(record -> stop.at(record.site())).orElse(stop));
    } else if (!logged && now - since > Math.min(LOG_AFTER_MILLIS, timeoutMillis / 2)) {
      logged = true;
      LOG.warn("Waiting: {}", lacks);
    }
  }

  /** Whether it is time to look whether Kafka has more. */
  boolean wantsALook() {
    return !waitingFor.isEmpty() && clock.millis() - Math.max(since, lookedAt) > LOOK_EVERY_MILLIS;
  }

  void looked(boolean foundNothingMore) {
    lookedAt = clock.millis();
    atEndSince = atEnd ? atEndSince : lookedAt;
    atEnd = foundNothingMore;
  }

  /** Whether Kafka has had nothing more for the awaited transaction for this long. */
  boolean hasFoundNothingFor(long millis) {
    return atEnd && !waitingFor.isEmpty() && lookedAt - atEndSince >= millis;
  }

  /** What is lacking, or nothing. */
  String waitingFor() {
    return waitingFor;
  }

  void end() {
    waitingFor = "";
  }
}
