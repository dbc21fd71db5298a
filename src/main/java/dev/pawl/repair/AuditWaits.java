package dev.pawl.repair;

import dev.pawl.model.Clock;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.WaitTable;
import dev.pawl.target.NoticeStore;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What keeps an audit from its work. `pawl status` shows it, and the log says it once. */
final class AuditWaits {
  private static final Logger LOG = LoggerFactory.getLogger(Audit.class);

  /** The audit's notes are kept apart from those of the tasks, which count from 0. */
  private static final int TASK = -1;

  private static final long RENEW_MILLIS = 15_000;

  private final String connector;
  private final Clock clock;
  private final Map<String, NoticeStore.Wait> bySubject = new TreeMap<>();
  private @Nullable List<NoticeStore.Wait> shown;
  private long shownAt;

  AuditWaits(String connector, Clock clock) {
    this.connector = connector;
    this.clock = clock;
  }

  void begin(String subject, String cause) {
    NoticeStore.Wait was = bySubject.get(subject);
    if (was == null || !was.cause().equals(cause)) {
      LOG.warn("Waiting for {}", cause);
      bySubject.put(
          subject,
          new NoticeStore.Wait(
              cause, was == null ? Instant.ofEpochMilli(clock.millis()).toString() : was.since()));
    }
  }

  void end(String subject) {
    bySubject.remove(subject);
  }

  /** Writes the notes if they have changed or are getting old. */
  void publish(Db db) {
    List<NoticeStore.Wait> waits = List.copyOf(bySubject.values());
    if (!waits.equals(shown)
        || (!waits.isEmpty() && clock.elapsedMillis() - shownAt >= RENEW_MILLIS)) {
      db.transact(() -> WaitTable.replace(db, connector, TASK, waits));
      shown = waits;
      shownAt = clock.elapsedMillis();
    }
  }
}
