package dev.pawl.delivery;

import dev.pawl.core.Code;
import dev.pawl.core.Entry;
import dev.pawl.core.Stop;
import java.time.Duration;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Times the wait for a source transaction that stays as short as it is. */
final class Stall {
  private static final Logger LOG = LoggerFactory.getLogger(Stall.class);
  private static final long LOG_AFTER_MILLIS = 10_000;
  private static final long LOG_EVERY_MILLIS = 60_000;

  private final long timeoutMillis;
  private String waitingFor = "";
  private long since;
  private long logAt;

  Stall(Duration timeout) {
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
      logAt = now + Math.min(LOG_AFTER_MILLIS, timeoutMillis / 2);
    } else if (now - since > timeoutMillis) {
      Stop stop =
          new Stop(
              Code.INCOMPLETE_TRANSACTION,
              lacks,
              "remove the filter or add the topic, then restart the task; or run `pawl accept` to apply what there is");
      throw first.map(entry -> stop.at(entry.site())).orElse(stop);
    } else if (now > logAt) {
      logAt = now + LOG_EVERY_MILLIS;
      LOG.warn("Waiting: {}", lacks);
    }
  }

  void end() {
    waitingFor = "";
  }
}
