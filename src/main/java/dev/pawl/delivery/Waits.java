package dev.pawl.delivery;

import dev.pawl.postgres.Db;
import dev.pawl.postgres.SqlFailure;
import dev.pawl.postgres.WaitNotes;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What a task waits for, and since when. `pawl status` shows a wait once it has lasted a moment.
 */
final class Waits {
  private static final Logger LOG = LoggerFactory.getLogger(Waits.class);
  private static final long SHOW_AFTER_MILLIS = 1_000;
  private static final long RENEW_MILLIS = 15_000;
  private static final long LOG_EVERY_MILLIS = 60_000;

  private record Wait(String cause, long since) {}

  private final Settings settings;
  private final int task;
  private final Map<String, Wait> bySubject = new TreeMap<>();

  /** Null until the notes of this task's predecessor have been cleared. */
  private @Nullable List<WaitNotes.Wait> shown;

  private long shownAt;
  private long loggedAt;

  Waits(Settings settings, int task) {
    this.settings = settings;
    this.task = task;
  }

  /** Starts a wait, or gives one that goes on its latest cause. */
  void begin(String subject, String cause) {
    Wait was = bySubject.get(subject);
    bySubject.put(subject, new Wait(cause, was == null ? System.currentTimeMillis() : was.since()));
  }

  void end(String subject) {
    bySubject.remove(subject);
  }

  /** Makes these the only waits of a kind. */
  void replace(String kind, Map<?, String> causes) {
    Map<String, String> named = new HashMap<>();
    causes.forEach((subject, cause) -> named.put(kind + " " + subject, cause));
    bySubject
        .keySet()
        .removeIf(subject -> subject.startsWith(kind + " ") && !named.containsKey(subject));
    named.forEach(this::begin);
  }

  /**
   * Writes the notes if they have changed or are getting old.
   *
   * @param idle a connection that is in no transaction, if there is one
   */
  void publish(@Nullable Db idle) {
    long now = System.currentTimeMillis();
    log(now);
    List<WaitNotes.Wait> lasting =
        bySubject.values().stream()
            .filter(wait -> now - wait.since() >= SHOW_AFTER_MILLIS)
            .map(
                wait ->
                    new WaitNotes.Wait(wait.cause(), Instant.ofEpochMilli(wait.since()).toString()))
            .toList();
    long interval = lasting.equals(shown) ? RENEW_MILLIS : SHOW_AFTER_MILLIS;
    if ((!lasting.isEmpty() || !lasting.equals(shown)) && now - shownAt >= interval) {
      show(idle, lasting);
    }
  }

  /** Takes the notes down, for a task that stops. */
  void withdraw() {
    if (shown != null && !shown.isEmpty()) {
      show(null, List.of());
    }
  }

  private void show(@Nullable Db idle, List<WaitNotes.Wait> lasting) {
    shownAt = System.currentTimeMillis();
    if (idle != null) {
      write(idle, lasting);
      return;
    }
    try (Db own = Db.connect(settings.address(), false, 5)) {
      write(own, lasting);
    } catch (SqlFailure e) {
      LOG.debug("Could not note the waits for `pawl status`: {}", e.getMessage());
    }
  }

  private void write(Db db, List<WaitNotes.Wait> lasting) {
    db.beginBatch();
    WaitNotes.replace(db, settings.connector(), task, lasting);
    db.commit();
    shown = lasting;
  }

  private void log(long now) {
    if (now - loggedAt < LOG_EVERY_MILLIS) {
      return;
    }
    for (Wait wait : bySubject.values()) {
      if (now - wait.since() >= LOG_EVERY_MILLIS) {
        LOG.warn("Waiting since {} for {}", Instant.ofEpochMilli(wait.since()), wait.cause());
        loggedAt = now;
      }
    }
  }
}
