package dev.pawl.stack;

import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Stream;

/** A MySQL server from the folder that `pawl.mysql.home` names. */
public final class MySql implements AutoCloseable {
  public final int port = Parts.freePort();
  private final Child process;

  public static boolean isInstalled() {
    return !System.getProperty("pawl.mysql.home", "").isEmpty();
  }

  public MySql(int serverId) {
    String name = "mysql-" + port;
    Path folder = Parts.scratch("mysql");
    List<String> mysqld =
        List.of(
            Path.of(System.getProperty("pawl.mysql.home"), "bin", "mysqld").toString(),
            "--no-defaults",
            "--user=" + System.getProperty("user.name"),
            "--datadir=" + folder.resolve("data"));
    Child.start(
            name,
            Map.of(),
            Stream.concat(mysqld.stream(), Stream.of("--initialize-insecure")).toList())
        .succeed();
    Stream<String> options =
        Stream.of(
            "--socket=" + folder.resolve("s"),
            "--port=" + port,
            "--bind-address=127.0.0.1",
            "--mysqlx=OFF",
            "--server-id=" + serverId,
            "--log-bin=binlog",
            "--default-time-zone=+00:00",
            "--gtid-mode=ON",
            "--enforce-gtid-consistency=ON");
    process = Child.start(name, Map.of(), Stream.concat(mysqld.stream(), options).toList());
    Wait.until("MySQL is up", () -> process.output().contains("ready for connections"));
  }

  /** Connects with the driver that Debezium's connector brings. */
  public Connection connect() throws Exception {
    try (Stream<Path> jars = Files.list(Parts.fetch("debezium-mysql"))) {
      URL driver =
          jars.filter(jar -> jar.getFileName().toString().startsWith("mysql-connector-j"))
              .findFirst()
              .orElseThrow()
              .toUri()
              .toURL();
      Class<? extends java.sql.Driver> type =
          new URLClassLoader(new URL[] {driver})
              .loadClass("com.mysql.cj.jdbc.Driver")
              .asSubclass(java.sql.Driver.class);
      return type.getConstructor()
          .newInstance()
          .connect(
              "jdbc:mysql://127.0.0.1:" + port + "/?user=root&allowMultiQueries=true",
              new Properties());
    }
  }

  @Override
  public void close() {
    process.kill();
  }
}
