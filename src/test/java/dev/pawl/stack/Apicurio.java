package dev.pawl.stack;

import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.storage.Converter;

/** Apicurio's registry, which keeps its schemas in memory, and the settings of its converter. */
public final class Apicurio implements AutoCloseable {
  private static final String CONVERTER = "io.apicurio.registry.utils.converter.AvroConverter";

  private final int port = Parts.freePort();
  private final Child process;

  public Apicurio() {
    Path folder = Parts.scratch("apicurio");
    Path archive = Parts.fetch("apicurio-registry").resolve("apicurio-registry-app-all.tar.gz");
    Child.start(
            "apicurio-unpack",
            Map.of(),
            List.of("tar", "-xzf", archive.toString(), "-C", folder.toString()))
        .succeed();
    List<String> command =
        new ArrayList<>(
            List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
    command.addAll(Worker.QUICK_START);
    command.addAll(
        List.of(
            "-Dquarkus.http.host=127.0.0.1",
            "-Dquarkus.http.port=" + port,
            "-jar",
            folder.resolve("apicurio-registry-app-2.3.1.Final-runner.jar").toString()));
    process = Child.start("apicurio", Map.of(), command);
    Wait.until(
        "the registry is up",
        () -> {
          process.requireAlive();
          return process.output().contains("Listening on");
        });
  }

  /** The name of the converter's plugin, to which this adds the service manifest that it lacks. */
  public static String plugin() {
    Path jar = Parts.fetch("apicurio-converter").resolve("manifest.jar");
    return Unchecked.get(
        () -> {
          try (FileSystem zip = FileSystems.newFileSystem(jar, Map.of("create", true))) {
            Files.writeString(
                Files.createDirectories(zip.getPath("META-INF", "services"))
                    .resolve(Converter.class.getName()),
                CONVERTER);
          }
          return "apicurio-converter";
        });
  }

  public Connector converting(Connector connector) {
    for (String part : List.of("key.converter", "value.converter")) {
      connector.with(
          part,
          CONVERTER,
          part + ".replace.null.with.default",
          null,
          part + ".apicurio.registry.url",
          "http://127.0.0.1:" + port + "/apis/registry/v2");
    }
    return connector;
  }

  @Override
  public void close() {
    process.kill();
  }
}
