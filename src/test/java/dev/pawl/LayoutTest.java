package dev.pawl;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import org.junit.jupiter.api.Test;

class LayoutTest {
  private static final JavaClasses PAWL =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.pawl");

  @Test
  void coreStandsAlone() {
    noClasses()
        .that()
        .resideInAPackage("dev.pawl.core")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "dev.pawl.cli",
            "dev.pawl.debezium",
            "dev.pawl.delivery",
            "dev.pawl.json",
            "dev.pawl.postgres",
            "dev.pawl.sync",
            "org.apache.kafka..")
        .check(PAWL);
  }

  @Test
  void thereIsNoCycle() {
    slices().matching("dev.pawl.(*)").should().beFreeOfCycles().check(PAWL);
    noClasses()
        .that()
        .resideOutsideOfPackage("dev.pawl")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("dev.pawl")
        .check(PAWL);
  }

  @Test
  void onlyOnePackageSpeaksSql() {
    noClasses()
        .that()
        .resideOutsideOfPackage("dev.pawl.postgres")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("java.sql..", "org.postgresql..")
        .check(PAWL);
  }

  @Test
  void nothingNeedsDebeziumAtRunTime() {
    noClasses().should().accessClassesThat().resideInAPackage("io.debezium..").check(PAWL);
  }
}
