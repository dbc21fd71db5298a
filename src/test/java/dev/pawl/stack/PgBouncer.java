package dev.pawl.stack;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The PgBouncer that `pawl.pgbouncer` names, in transaction mode in front of one database. */
public final class PgBouncer implements AutoCloseable {
  private final int port = Parts.freePort();
  private final Database behind;
  private final Child process;

  public PgBouncer(Database behind) {
    this.behind = behind;
    Path config = Parts.scratch("pgbouncer").resolve("pgbouncer.ini");
    String settings =
        """
        [databases]
        %s = host=%s port=%s user=postgres password=%s
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = %s
        unix_socket_dir =
        auth_type = any
        pool_mode = transaction
        server_round_robin = 1
        min_pool_size = 3
        """
            .formatted(behind.name(), behind.host(), behind.port(), Postgres.PASSWORD, port);
    Unchecked.get(() -> Files.writeString(config, settings));
    List<String> command =
        new ArrayList<>(List.of(System.getProperty("pawl.pgbouncer"), config.toString()));
    if (System.getProperty("user.name").equals("root")) {
      command.addAll(1, List.of("--user", "nobody"));
    }
    process = Child.start("pgbouncer", Map.of(), command);
    Wait.until(
        "PgBouncer is up",
        () -> {
          process.requireAlive();
          return process.output().contains("listening on 127.0.0.1:" + port);
        });
  }

  public String url() {
    return "jdbc:postgresql://127.0.0.1:" + port + "/" + behind.name();
  }

  @Override
  public void close() {
    process.kill();
  }
}
