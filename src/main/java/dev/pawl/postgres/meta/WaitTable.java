package dev.pawl.postgres.meta;

import dev.pawl.postgres.jdbc.Db;
import dev.pawl.target.NoticeStore;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** `pawl.waits`: what running tasks wait for, for `pawl status`. */
public final class WaitTable {

  /** A task renews its notes well within this time, so older ones are a dead task's. */
  private static final String LIVE = "seen_at > now() - interval '1 minute'";

  private WaitTable() {}

  public static void replace(
      Db db, String connector, int task, Collection<NoticeStore.Wait> waits) {
    db.update(
        """
        WITH old AS (DELETE FROM pawl.waits WHERE connector = ? AND (task = ? OR NOT %s))
        INSERT INTO pawl.waits (connector, task, cause, since) SELECT ?, ?, unnest(?::text[]), unnest(?::text[])::timestamptz
        """
            .formatted(LIVE),
        connector,
        task,
        connector,
        task,
        waits.stream().map(NoticeStore.Wait::cause).toArray(String[]::new),
        waits.stream().map(NoticeStore.Wait::since).toArray(String[]::new));
  }

  /**
   * The connector's own notes, and what the server shows of the waits that a task cannot note.
   *
   * @param hasNotes false for format 1, which lacks this table
   */
  public static List<NoticeStore.Wait> read(Db db, @Nullable String connector, boolean hasNotes) {
    String noted =
        hasNotes
            ? "SELECT cause, since FROM pawl.waits, me WHERE connector = me.name AND "
                + LIVE
                + " UNION ALL"
            : "";
    return db.list(
        """
        WITH me(name) AS (SELECT ?::text)
        SELECT cause, to_json(date_trunc('second', since)) #>> '{}' FROM (%s
          SELECT CASE WHEN wait_event_type = 'Lock' THEN format('a lock that process %%s holds', array_to_string(pg_blocking_pids(pid), ' and '))
            ELSE format('a statement that process %%s is still running', pid) END, query_start
          FROM pg_stat_activity, me WHERE datname = current_database() AND pid <> pg_backend_pid() AND state = 'active'
            AND query_start < now() - CASE WHEN wait_event_type = 'Lock' THEN interval '1 s' ELSE interval '10 s' END
            AND application_name = 'pawl' AND NOT EXISTS (SELECT FROM pawl.checkpoints WHERE xmax = backend_xid AND connector IS DISTINCT FROM me.name)
          UNION ALL
          SELECT 'the target to take writes again; it is read-only (SQLSTATE 25006)', greatest(pg_conf_load_time(), (SELECT max(committed_at) FROM pawl.checkpoints))
          FROM me WHERE me.name IS NOT NULL AND NOT pg_is_in_recovery() AND EXISTS (
            SELECT FROM pg_settings s WHERE s.name = 'default_transaction_read_only' AND setting = 'on' AND source IN ('configuration file', 'database'))
        ) AS waits(cause, since) ORDER BY since, cause
        """
            .formatted(noted),
        row -> new NoticeStore.Wait(row.getString(1), row.getString(2)),
        connector);
  }
}
