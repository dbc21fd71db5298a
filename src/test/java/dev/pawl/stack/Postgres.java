package dev.pawl.stack;

import io.zonky.test.db.postgres.embedded.EmbeddedPostgres;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;
import org.apache.commons.compress.compressors.xz.XZCompressorOutputStream;
import org.testcontainers.postgresql.PostgreSQLContainer;

/** A PostgreSQL server with logical decoding. */
public final class Postgres {
  public static final String PASSWORD = "stack-secret";

  private static final List<Postgres> ALL = new CopyOnWriteArrayList<>();
  private static final AtomicInteger DATABASES = new AtomicInteger();
  private static final Map<String, String> SETTINGS =
      Map.of(
          "wal_level",
          "logical",
          "fsync",
          "on",
          "synchronous_commit",
          "on",
          "max_replication_slots",
          "30",
          "max_wal_senders",
          "30",
          "max_connections",
          "200",
          "track_commit_timestamp",
          "on");

  /** A server that never crashes needs no durability, nor a vacuum of its hundreds of databases. */
  public static final Map<String, String> DISPOSABLE =
      Map.of(
          "fsync", "off", "full_page_writes", "off", "autovacuum", "off", "wal_init_zero", "off");

  private static Postgres shared;

  private final Map<String, String> settings = new HashMap<>(SETTINGS);
  private final Path data;
  private final String home;
  private String host = "127.0.0.1";
  private int port = Parts.freePort();
  private EmbeddedPostgres server;

  private Postgres(String home, Map<String, String> overrides) {
    this.home = home;
    settings.putAll(overrides);
    data =
        settings.get("fsync").equals("off")
            ? Parts.fastScratch("postgres")
            : Parts.scratch("postgres");
  }

  /** A server of its own, for a test that breaks it. */
  public static Postgres start(Map<String, String> settings) {
    return start(System.getProperty("pawl.postgres.home", ""), settings);
  }

  /** Starts the server that is installed in a folder, or for none the one from Maven. */
  public static Postgres start(String home, Map<String, String> settings) {
    Postgres postgres = new Postgres(home, settings);
    postgres.restart();
    postgres.admin().run("ALTER ROLE postgres PASSWORD '" + PASSWORD + "'");
    ALL.add(postgres);
    return postgres;
  }

  public static synchronized Postgres shared() {
    if (shared == null && Boolean.getBoolean("pawl.containers")) {
      PostgreSQLContainer container =
          new PostgreSQLContainer("postgres:17").withUsername("postgres").withPassword(PASSWORD);
      container.setCommand(
          Stream.concat(
                  Stream.of("postgres"),
                  SETTINGS.entrySet().stream().map(setting -> "--" + setting))
              .toArray(String[]::new));
      container.start();
      shared = new Postgres("", Map.of());
      shared.host = container.getHost();
      shared.port = container.getFirstMappedPort();
    } else if (shared == null) {
      shared = start(DISPOSABLE);
    }
    return shared;
  }

  /** Makes the shared server one that does all the work of a real one, for what is timed. */
  public static synchronized void shareDurable() {
    shared = start(Map.of());
  }

  public void restart() {
    EmbeddedPostgres.Builder builder =
        EmbeddedPostgres.builder()
            .setPort(port)
            .setDataDirectory(data)
            .setCleanDataDirectory(false)
            .setRegisterShutdownHook(false)
            .setPGStartupWait(Duration.ofSeconds(60));
    settings.forEach(builder::setServerConfig);
    if (!home.isEmpty()) {
      builder.setPgBinaryResolver(
          (system, hardware) -> linksTo(Path.of(home, "bin").toAbsolutePath()));
    }
    server = Unchecked.get(builder::start);
  }

  /**
   * The library takes its binaries from an archive only, so an installed server gets one of links.
   */
  private static InputStream linksTo(Path bin) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (TarArchiveOutputStream tar =
        new TarArchiveOutputStream(new XZCompressorOutputStream(bytes))) {
      TarArchiveEntry folder = new TarArchiveEntry("bin/");
      folder.setModTime(0);
      tar.putArchiveEntry(folder);
      tar.closeArchiveEntry();
      for (String program : List.of("initdb", "pg_ctl", "postgres")) {
        TarArchiveEntry link = new TarArchiveEntry("bin/" + program, TarArchiveEntry.LF_SYMLINK);
        link.setLinkName(bin.resolve(program).toString());
        link.setModTime(0);
        tar.putArchiveEntry(link);
        tar.closeArchiveEntry();
      }
    }
    return new ByteArrayInputStream(bytes.toByteArray());
  }

  /** Ends the server with no checkpoint, so that it must recover. */
  public void crash() {
    long pid =
        Unchecked.get(
            () -> Long.parseLong(Files.readAllLines(data.resolve("postmaster.pid")).get(0)));
    Child.signal("QUIT", pid);
    Wait.until("PostgreSQL is down", () -> !Files.exists(data.resolve("postmaster.pid")));
    stop();
  }

  public void stop() {
    if (server != null) {
      Unchecked.get(
          () -> {
            server.close();
            return true;
          });
      server = null;
    }
  }

  static void stopAll() {
    ALL.stream()
        .filter(postgres -> postgres.server != null)
        .forEach(File.separatorChar == '/' ? Postgres::crash : Postgres::stop);
  }

  public Database admin() {
    return new Database(host, port, "postgres");
  }

  public Database newDatabase() {
    return newDatabase("db" + DATABASES.incrementAndGet());
  }

  public Database newDatabase(String name) {
    admin()
        .run("CREATE DATABASE " + name + " ENCODING 'UTF8' TEMPLATE template0 STRATEGY FILE_COPY");
    return new Database(host, port, name);
  }

  public Path dataDirectory() {
    return data;
  }
}
