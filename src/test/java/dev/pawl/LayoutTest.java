package dev.pawl;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.Architectures;
import dev.pawl.model.Clock;
import dev.pawl.model.OrStop;
import dev.pawl.model.StopException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Holds the packages to what their package-info.java and docs/architecture.md say. */
class LayoutTest {
  private static final Path SOURCE = Path.of("src", "main", "java", "dev", "pawl");
  private static final JavaClasses PAWL =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.pawl");

  /** Each package with those that it stands on. It may also use whatever they may. */
  private static final Map<String, List<String>> STANDS_ON =
      Map.ofEntries(
          Map.entry("source", List.of()),
          Map.entry("model", List.of("source")),
          Map.entry("json", List.of("model")),
          Map.entry("csv", List.of("model")),
          Map.entry("value", List.of("json")),
          Map.entry("debezium", List.of("value")),
          Map.entry("checkpoint", List.of("model")),
          Map.entry("sweep", List.of("checkpoint")),
          Map.entry("rule", List.of("sweep")),
          Map.entry("catalog", List.of("model")),
          Map.entry("schema", List.of("rule", "catalog")),
          Map.entry("plan", List.of("schema")),
          Map.entry("target", List.of("plan")),
          Map.entry("apply", List.of("target")),
          Map.entry("buffer", List.of("plan")),
          Map.entry("kafka", List.of("checkpoint", "debezium")),
          Map.entry("transaction", List.of("buffer", "kafka")),
          Map.entry("metrics", List.of("apply", "buffer")),
          Map.entry("task", List.of("metrics", "transaction")),
          Map.entry("postgres.jdbc", List.of("target")),
          Map.entry("postgres.meta", List.of("postgres.jdbc", "json")),
          Map.entry("postgres.table", List.of("postgres.meta")),
          Map.entry("postgres.mirror", List.of("postgres.table")),
          Map.entry("postgres.keyless", List.of("postgres.mirror")),
          Map.entry("postgres.ddl", List.of("postgres.keyless")),
          Map.entry("postgres", List.of("postgres.ddl")),
          Map.entry("compare", List.of("postgres", "debezium")),
          Map.entry("repair", List.of("compare")),
          Map.entry("ops", List.of("compare")),
          Map.entry("prune", List.of("compare")),
          Map.entry("setup", List.of("postgres")),
          Map.entry("cli", List.of("ops", "repair", "prune", "setup", "csv", "kafka")),
          Map.entry("", List.of("task", "repair")));

  private static final String[] DECIDING =
      Stream.of("source", "checkpoint", "sweep", "rule", "schema", "plan")
          .map(LayoutTest::qualified)
          .toArray(String[]::new);

  private static String qualified(String name) {
    return name.isEmpty() ? "dev.pawl" : "dev.pawl." + name;
  }

  private static Stream<String> usableBy(String name) {
    return Stream.concat(
        Stream.of(name), STANDS_ON.get(name).stream().flatMap(LayoutTest::usableBy));
  }

  @Test
  void eachPackageUsesOnlyThoseBelowIt() {
    Architectures.LayeredArchitecture layers =
        Architectures.layeredArchitecture()
            .consideringOnlyDependenciesInLayers()
            .ensureAllClassesAreContainedInArchitecture();
    for (String name : STANDS_ON.keySet()) {
      layers = layers.layer(qualified(name)).definedBy(qualified(name));
    }
    for (String name : STANDS_ON.keySet()) {
      layers =
          layers
              .whereLayer(qualified(name))
              .mayOnlyAccessLayers(
                  usableBy(name).map(LayoutTest::qualified).toArray(String[]::new));
    }
    layers.check(PAWL);
  }

  @Test
  void decidingDoesNoIoAndReadsNoClock() {
    noClasses()
        .that()
        .resideInAnyPackage(DECIDING)
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "java.sql..", "java.net..", "java.nio.file..", "org.apache.kafka..", "org.slf4j..")
        .orShould()
        .dependOnClassesThat()
        .belongToAnyOf(Clock.class, System.class)
        .check(PAWL);
  }

  @Test
  void decidingThrowsNoStop() {
    noClasses()
        .that()
        .resideInAnyPackage(DECIDING)
        .should()
        .dependOnClassesThat()
        .belongToAnyOf(StopException.class)
        .orShould()
        .callMethod(OrStop.class, "orThrow")
        .check(PAWL);
  }

  @Test
  void aTaskReadsTheTimeFromItsClock() {
    noClasses()
        .that()
        .resideInAnyPackage(
            "dev.pawl.task",
            "dev.pawl.buffer",
            "dev.pawl.transaction",
            "dev.pawl.apply",
            "dev.pawl.debezium")
        .should()
        .callMethod(System.class, "currentTimeMillis")
        .orShould()
        .callMethod(System.class, "nanoTime")
        .check(PAWL);
  }

  @Test
  void sqlIsInThePostgresPackagesAndTheCommandsAlone() throws IOException {
    Pattern statement =
        Pattern.compile(
            "\\b(SELECT|INSERT INTO|DELETE FROM|MERGE INTO)\\b|\\bUPDATE \\S+ .*SET\\b");
    assertThat(packagesWhoseCode(statement))
        .isNotEmpty()
        .allMatch(
            name ->
                name.startsWith("postgres")
                    || Set.of("compare", "repair", "ops", "prune", "setup").contains(name));
    noClasses()
        .that()
        .resideOutsideOfPackages(
            "dev.pawl.postgres..",
            "dev.pawl.compare",
            "dev.pawl.repair",
            "dev.pawl.ops",
            "dev.pawl.prune",
            "dev.pawl.setup")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("java.sql..")
        .check(PAWL);
  }

  @Test
  void onlyTheSourcePackageTellsDatabasesApart() throws IOException {
    assertThat(
            packagesWhoseCode(
                Pattern.compile(
                    "\"(postgresql|mysql|mariadb)\"|(?i:mysql|mariadb|binlog|mongo|oracle|sql ?server)|FromPostgres|PostgresDialect")))
        .containsExactly("source");
  }

  /** The packages in which some line that is no comment matches. */
  private static Set<String> packagesWhoseCode(Pattern pattern) throws IOException {
    Set<String> found = new TreeSet<>();
    for (String name : STANDS_ON.keySet()) {
      for (Path file : files(name)) {
        if (Files.readAllLines(file).stream()
            .anyMatch(line -> !line.matches("\\s*(/[/*]|\\*).*") && pattern.matcher(line).find())) {
          found.add(name);
        }
      }
    }
    return found;
  }

  private static List<Path> files(String name) throws IOException {
    try (Stream<Path> files = Files.list(SOURCE.resolve(name.replace('.', '/')))) {
      return files.filter(Files::isRegularFile).toList();
    }
  }

  @Test
  void eachPackageIsSmallAndSaysWhatItIsFor() throws IOException {
    for (String name : STANDS_ON.keySet()) {
      assertThat(files(name))
          .as(name)
          .hasSizeLessThanOrEqualTo(20)
          .anyMatch(file -> file.endsWith("package-info.java"));
    }
  }

  @Test
  void noTwoTypesDifferOnlyByAPlural() {
    assertThat(
            PAWL.stream()
                .filter(
                    type -> type.isTopLevelClass() && !type.getSimpleName().equals("package-info"))
                .map(type -> type.getSimpleName().replaceFirst("s$", "")))
        .doesNotHaveDuplicates();
  }

  @Test
  void nothingNeedsDebeziumAtRunTime() {
    noClasses().should().accessClassesThat().resideInAPackage("io.debezium..").check(PAWL);
  }
}
