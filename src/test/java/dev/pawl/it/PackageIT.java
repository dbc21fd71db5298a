package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Connector;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Events;
import dev.pawl.stack.Parts;
import dev.pawl.stack.Worker;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.Test;

/** The zip, and the README, as a new user meets them. */
class PackageIT extends SinkIT {
  @Test
  void theZipHoldsOnePluginWithItsManifestLicencesAndExamples() throws IOException {
    Path home = Parts.pawl();
    assertThat(Worker.JSON.readTree(home.resolve("manifest.json").toFile()).get("version").asText())
        .isEqualTo(home.getFileName().toString().replace("pawl-", ""));
    assertThat(home.resolve("connector-config/sink.json"))
        .hasSameTextualContentAs(Path.of("connector-config", "sink.json"));
    assertThat(Docs.links(home))
        .filteredOn(link -> !link.file().startsWith(home.resolve("src")))
        .isNotEmpty()
        .allMatch(link -> Files.exists(link.file()));
    String licences = Files.readString(home.resolve("doc/licenses/README.md"));
    List<String> services = new ArrayList<>();
    try (Stream<Path> files = Files.walk(home)) {
      for (Path library :
          files.filter(file -> file.toString().matches(".*\\.(jar|lib)")).toList()) {
        assertThat(licences).contains(library.getFileName().toString().replaceAll("-\\d.*", ""));
        try (ZipFile jar = new ZipFile(library.toFile())) {
          jar.stream()
              .map(ZipEntry::getName)
              .filter(
                  name ->
                      library.toString().endsWith(".jar")
                          && name.startsWith("META-INF/services/org.apache.kafka"))
              .forEach(services::add);
        }
      }
    }
    assertThat(services).hasSize(2);
    assertThat(
            Worker.shared()
                .call("GET", "/connector-plugins?connectorsOnly=false", null)
                .findValuesAsText("class")
                .stream()
                .filter(name -> name.startsWith("dev.pawl")))
        .containsExactlyInAnyOrder("dev.pawl.PawlSinkConnector", "dev.pawl.PawlJsonConverter");
  }

  @Test
  void theCommandWorksThroughASymlinkAndExplainsItself() throws IOException {
    Path folder = Parts.scratch("a bin");
    String link =
        Files.createSymbolicLink(folder.resolve("pawl"), folder.relativize(Path.of(Cli.script())))
            .toString();
    assertThat(Cli.run(Map.of(), "", List.of(link, "--version")).succeeded())
        .isEqualTo(Parts.pawl().getFileName().toString().replace('-', ' '));
    for (String command :
        List.of("status", "verify", "repair", "sync", "reconcile", "accept", "prune", "erase")) {
      assertThat(Cli.run(Map.of(), "", List.of(link, command, "--help")).succeeded())
          .contains("Examples:", "pawl " + command + " --url");
    }
    assertThat(Cli.run(Map.of(), "", List.of(link)).refused()).contains("Examples:");
  }

  /**
   * The README's configuration, with this stack's addresses in place of the examples. {@link
   * GuidesIT} has its plan.
   */
  @Test
  void theReadmesSinkWorksAsWritten() throws IOException {
    broker.createTopic("src.public.orders", 1);
    broker.send(
        List.of(new Events("orders", "id", Events.INT).create(1, 7).to("src.public.orders", 0)));
    String config =
        Docs.block("README.md", "json")
            .replace("jdbc:postgresql://target:5432/warehouse", target.url())
            .replace("\"connection.user\": \"pawl\"", "\"connection.user\": \"postgres\"")
            .replace("kafka:9092", broker.address());
    Path folder = Parts.scratch("readme");
    Files.writeString(folder.resolve("sink.json"), config);
    Guide.Shell shell =
        new Guide.Shell(
            folder,
            Map.of("no_proxy", "127.0.0.1"),
            Map.of("http://localhost:8083", Worker.shared().url()));

    try (Connector documented =
        new Connector(
            Worker.shared(), "shop-sink", Connector.texts(Worker.JSON.readTree(config)))) {
      assertThat(shell.run(Docs.blocks("README.md", "sh").get(4)).succeeded())
          .contains("\"name\":\"shop-sink\"");
      documented.deploy().awaitCaughtUp();
    }
    assertThat(target.rows("SELECT * FROM orders")).containsExactly("7");
  }
}
