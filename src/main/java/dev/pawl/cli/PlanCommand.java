package dev.pawl.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.model.InputException;
import dev.pawl.model.TableName;
import dev.pawl.postgres.jdbc.Db;
import dev.pawl.setup.Setup;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "plan",
    description =
        "Reads a PostgreSQL source and the target, and writes the SQL and both connectors' settings that replicate one into the other. It changes neither. Exits 1 if something must be done by hand first.",
    footer = {
      "  pawl plan --url \"$URL\" --source-url \"$SOURCE_URL\" \\",
      "    --bootstrap-servers kafka:9092 --name shop --out shop"
    },
    sortOptions = false)
final class PlanCommand implements Callable<Integer> {
  @Mixin TargetOptions target = new TargetOptions();

  @Option(
      names = "--source-url",
      required = true,
      paramLabel = "JDBC",
      description =
          "The source, with the login that Debezium is to use. Its password comes from PAWL_SOURCE_PASSWORD.")
  String sourceUrl = "";

  @Option(
      names = {"--bootstrap-servers", "--bootstrap-server"},
      required = true,
      paramLabel = "HOST:PORT",
      description = "The brokers, as the Connect workers reach them.")
  String brokers = "";

  @Option(
      names = "--name",
      required = true,
      paramLabel = "NAME",
      description = "The start of the topics' and connectors' names.")
  String name = "";

  @Option(
      names = "--out",
      required = true,
      paramLabel = "DIR",
      description = "The folder for prepare.sql, source.json and sink.json.")
  Path out = Path.of("");

  @Option(
      names = "--schema",
      paramLabel = "SCHEMA",
      description = "A schema to replicate, with its future tables. Default: all.")
  List<String> schemas = new ArrayList<>();

  @Option(
      names = "--table",
      paramLabel = "TABLE",
      description = "A table to replicate, as name or schema.name.")
  List<String> tables = new ArrayList<>();

  @Override
  public Integer call() {
    Setup setup;
    try (Db targetDb = target.open(true);
        Db source = SourceOptions.open(sourceUrl)) {
      source.begin();
      setup =
          Setup.plan(
              source,
              targetDb,
              new Setup.Request(
                  name,
                  sourceUrl,
                  target.url,
                  brokers,
                  schemas,
                  tables.stream().map(TableName::parse).toList()));
    }
    List<String> kept = new ArrayList<>();
    setup.files().forEach((file, text) -> write(out.resolve(file), text).ifPresent(kept::add));
    Sections.print("Earlier files", kept);
    Sections.print("Chosen", setup.choices());
    Sections.print("What the wire cannot carry", setup.losses());
    Sections.print("To do first", setup.obstacles());
    Sections.print(
        "Next",
        List.of(
            "Run " + out.resolve("prepare.sql") + " at the source, as a superuser.",
            "Give the Connect workers SOURCE_PASSWORD and PAWL_PASSWORD in their environment, and the config provider env.",
            "POST "
                + out.resolve("source.json")
                + " and then "
                + out.resolve("sink.json")
                + " to Connect's /connectors."));
    return setup.obstacles().isEmpty() ? 0 : 1;
  }

  /** The user may have edited a file that is there. Returns where that went, if it differs. */
  private Optional<String> write(Path file, String text) {
    try {
      Files.createDirectories(out);
      Optional<String> kept = Optional.empty();
      if (Files.exists(file) && !Arrays.equals(Files.readAllBytes(file), text.getBytes(UTF_8))) {
        kept =
            Optional.of(
                file
                    + " has changed. The earlier one is now "
                    + Files.move(file, freeName(file))
                    + ".");
      }
      Files.writeString(file, text);
      return kept;
    } catch (IOException e) {
      throw new InputException(
          "cannot write " + file + " (" + e + "). Give --out a folder that you can write to");
    }
  }

  private static Path freeName(Path file) {
    return Stream.iterate(1, number -> number + 1)
        .map(number -> Path.of(file + "." + number))
        .filter(name -> !Files.exists(name))
        .findFirst()
        .orElseThrow();
  }
}
