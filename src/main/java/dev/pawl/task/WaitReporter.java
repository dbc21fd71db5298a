package dev.pawl.task;

import dev.pawl.model.Clock;
import dev.pawl.target.NoticeStore;
import dev.pawl.target.Target;
import dev.pawl.target.TargetConnection;
import dev.pawl.target.TargetException;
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
final class WaitReporter {
  private static final Logger LOG = LoggerFactory.getLogger(WaitReporter.class);
  private static final long SHOW_AFTER_MILLIS = 1_000;
  private static final long RENEW_MILLIS = 15_000;
  private static final long LOG_EVERY_MILLIS = 60_000;

  private record Wait(String cause, long since) {}

  private final Target target;
  private final Clock clock;
  private final int task;
  private final Map<String, Wait> bySubject = new TreeMap<>();

  /** Null until the notes of this task's predecessor have been cleared. */
  private @Nullable List<NoticeStore.Wait> shown;

  private long shownAt;
  private long loggedAt;

  WaitReporter(Target target, Clock clock, int task) {
    this.target = target;
    this.clock = clock;
    this.task = task;
  }

  /** Starts a wait, or gives one that goes on its latest cause. */
  void begin(String subject, String cause) {
    Wait was = bySubject.get(subject);
    bySubject.put(subject, new Wait(cause, was == null ? clock.millis() : was.since()));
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
   * Writes the notes if they have changed or are getting old. Even with none, that shows the task
   * to be running.
   *
   * @param idle a connection that is in no transaction, if there is one
   */
  void publish(@Nullable TargetConnection idle) {
    long now = clock.millis();
    log(now);
    List<NoticeStore.Wait> lasting =
        bySubject.values().stream()
            .filter(wait -> now - wait.since() >= SHOW_AFTER_MILLIS)
            .map(
                wait ->
                    new NoticeStore.Wait(
                        wait.cause(), Instant.ofEpochMilli(wait.since()).toString()))
            .distinct()
            .toList();
    long interval = lasting.equals(shown) ? RENEW_MILLIS : SHOW_AFTER_MILLIS;
    if (now - shownAt >= interval) {
      show(idle, lasting);
    }
  }

  /** Takes the notes down, for a task that stops. */
  void withdraw() {
    if (shown != null && !shown.isEmpty()) {
      show(null, List.of());
    }
  }

  private void show(@Nullable TargetConnection idle, List<NoticeStore.Wait> lasting) {
    shownAt = clock.millis();
    if (idle != null) {
      write(idle, lasting);
      return;
    }
    try (TargetConnection own = target.connectForNotices()) {
      write(own, lasting);
    } catch (TargetException e) {
      LOG.debug("Could not note the waits for `pawl status`: {}", e.getMessage());
    }
  }

  private void write(TargetConnection connection, List<NoticeStore.Wait> lasting) {
    connection.begin();
    connection.notices().replaceWaits(task, lasting);
    connection.commit();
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
