package dev.pawl.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.postgres.meta.TableRegistry;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Database;
import dev.pawl.stack.Events;
import dev.pawl.stack.Postgres;
import dev.pawl.stack.Wait;
import dev.pawl.stack.Worker;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;

/** How long pruning takes in a 64 MB heap, and how long it keeps a table's writers waiting. */
final class PruneRace {
  private PruneRace() {}

  static void run(Worker worker) {
    System.out.printf(
        "%npawl prune --tombstones%n| Tombstones | Seconds | Longest wait of a writer, ms |%n");
    for (int tombstones : new int[] {100_000, 1_000_000}) {
      Database target = Postgres.shared().newDatabase();
      String prefix = Connector.newPrefix();
      String topic = prefix + ".public.t";
      Events t = new Events("t", "id", Events.INT, "v", Events.TEXT);
      worker.broker().createTopic(topic, 1);
      worker
          .broker()
          .send(
              List.of(
                  t.create(1, 0, "a").to(topic, 0),
                  t.delete(2, 0).to(topic, 0),
                  t.create(3, -1, "live").to(topic, 0)));
      try (Connector sink = Connector.sink(worker, prefix, target)) {
        sink.deploy().awaitCaughtUp();
        target.run(
            "INSERT INTO t__versions SELECT (jsonb_populate_record(tombstone, jsonb_build_object('id', k))).* FROM t__versions tombstone, generate_series(1, %s) k WHERE tombstone.id = 0"
                .formatted(tombstones - 1));
        target.run("VACUUM ANALYZE");
        long began = System.nanoTime();
        CompletableFuture<String> prune =
            CompletableFuture.supplyAsync(
                () -> AuditRace.pawl(target, "prune", "--tombstones").succeeded());
        double longest = longestWait(target, prune);
        assertThat(prune.join()).contains(tombstones + " tombstones dropped");
        System.out.printf(
            Locale.ROOT,
            "| %,d | %.1f | %.0f |%n",
            tombstones,
            (System.nanoTime() - began) / 1e9,
            longest);
      }
      Postgres.shared().admin().run("DROP DATABASE " + target.name() + " WITH (FORCE)");
    }
  }

  /** Takes the locks that a task takes, again and again. */
  private static double longestWait(Database target, Future<?> prune) {
    long longest = 0;
    try (Db db = Db.connect(target.address(), false, 60)) {
      while (!prune.isDone()) {
        long began = System.nanoTime();
        db.transact(
            () -> {
              TableRegistry.lock(db, List.of(TableName.parse("t")), List.of());
              db.update("LOCK t__versions IN ROW EXCLUSIVE MODE");
            });
        longest = Math.max(longest, System.nanoTime() - began);
        Wait.millis(10);
      }
    }
    return longest / 1e6;
  }
}
