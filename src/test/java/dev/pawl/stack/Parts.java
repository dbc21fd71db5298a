package dev.pawl.stack;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Stream;

/** The jars that the stack runs, its logs, and its scratch space. */
public final class Parts {
  private static final Path ROOT = Path.of("target", "stack").toAbsolutePath();
  private static final Path MEMORY = Path.of("/dev/shm");
  private static final long ENOUGH_MEMORY = 6L << 30;
  private static final List<Path> SCRATCH = new CopyOnWriteArrayList<>();
  private static Path pawl;

  private Parts() {}

  /** Fetches a profile of src/test/parts/pom.xml, and returns its folder. */
  public static synchronized Path fetch(String profile) {
    return Unchecked.get(
        () -> {
          Path pom = Path.of("src", "test", "parts", "pom.xml");
          Path folder =
              ROOT.resolve("parts-" + Integer.toHexString(Files.readString(pom).hashCode()))
                  .resolve(profile)
                  .resolve(profile);
          Path done = folder.getParent().resolveSibling(profile + ".done");
          if (!Files.exists(done)) {
            String script = File.separatorChar == '\\' ? "mvn.cmd" : "mvn";
            String maven = Path.of(System.getProperty("maven.home"), "bin", script).toString();
            Child.start(
                    "fetch-" + profile,
                    Map.of(),
                    List.of(
                        maven,
                        "-B",
                        "-q",
                        "-f",
                        pom.toString(),
                        "-P" + profile,
                        "-DoutputDirectory=" + folder))
                .succeed();
            Files.createFile(done);
          }
          return folder;
        });
  }

  /** Unpacks the built zip, and returns the one folder that it holds. */
  public static synchronized Path pawl() {
    if (pawl == null) {
      pawl =
          Unchecked.get(
              () -> {
                Path plugins = scratch("plugins");
                try (FileSystem zip =
                        FileSystems.newFileSystem(
                            Path.of(System.getProperty("pawl.zip")),
                            Map.of("enablePosixFileAttributes", true));
                    Stream<Path> files = Files.walk(zip.getPath("/"))) {
                  for (Path file : files.filter(Files::isRegularFile).toList()) {
                    Path copy = plugins.resolve(file.toString().substring(1));
                    Files.createDirectories(copy.getParent());
                    Files.copy(file, copy);
                    copy.toFile()
                        .setExecutable(
                            Files.getPosixFilePermissions(file)
                                .contains(
                                    java.nio.file.attribute.PosixFilePermission.OWNER_EXECUTE));
                  }
                }
                try (Stream<Path> folders = Files.list(plugins)) {
                  return folders
                      .reduce(
                          (a, b) -> {
                            throw new IllegalStateException("the zip holds more than one folder");
                          })
                      .orElseThrow();
                }
              });
    }
    return pawl;
  }

  public static Path log(String name) {
    return Unchecked.get(
        () -> Files.createDirectories(ROOT.resolve("logs")).resolve(name + ".log"));
  }

  /** A new folder outside the checkout, which is removed when the JVM ends. */
  public static Path scratch(String name) {
    return scratch(Path.of(System.getProperty("java.io.tmpdir")), name);
  }

  /**
   * As {@link #scratch}, in memory where there is room, since each database is hundreds of files.
   */
  static Path fastScratch(String name) {
    return MEMORY.toFile().getUsableSpace() > ENOUGH_MEMORY ? scratch(MEMORY, name) : scratch(name);
  }

  private static synchronized Path scratch(Path parent, String name) {
    if (SCRATCH.isEmpty()) {
      Runtime.getRuntime().addShutdownHook(new Thread(Parts::cleanUp));
    }
    Path folder = Unchecked.get(() -> Files.createTempDirectory(parent, "pawl-" + name + "-"));
    SCRATCH.add(folder);
    return folder;
  }

  private static void cleanUp() {
    Child.killAll();
    Postgres.stopAll();
    for (Path folder : SCRATCH) {
      try (Stream<Path> files = Files.walk(folder)) {
        files.sorted(Comparator.reverseOrder()).forEach(file -> file.toFile().delete());
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }

  public static int freePort() {
    // Below the range from which the system gives out ports to clients.
    while (true) {
      try (ServerSocket socket =
          new ServerSocket(
              ThreadLocalRandom.current().nextInt(15_000, 32_000),
              1,
              InetAddress.getLoopbackAddress())) {
        return socket.getLocalPort();
      } catch (IOException taken) {
        Thread.onSpinWait();
      }
    }
  }
}
