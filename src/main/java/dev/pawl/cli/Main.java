package dev.pawl.cli;

import dev.pawl.model.InputException;
import dev.pawl.model.Release;
import dev.pawl.model.StopException;
import dev.pawl.postgres.jdbc.SqlFailure;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ScopeType;

/** `bin/pawl`. */
@Command(
    name = "pawl",
    description = "Plans a replication, and looks after the PostgreSQL tables that Pawl keeps.",
    mixinStandardHelpOptions = true,
    scope = ScopeType.INHERIT,
    versionProvider = Main.class,
    subcommands = {
      PlanCommand.class,
      StatusCommand.class,
      VerifyCommand.class,
      RepairCommand.class,
      SyncCommand.class,
      ReconcileCommand.class,
      AcceptCommand.class,
      PruneCommand.class,
      EraseCommand.class,
      CutoverCommand.class
    },
    footerHeading = "%nExamples:%n",
    footer = {
      "  pawl status --url \"$URL\"",
      "  pawl sync --url \"$URL\" --table emails --key email emails.csv",
      "  pawl verify --url \"$URL\" --source-url \"$SOURCE_URL\"",
      "  pawl repair --url \"$URL\" --source-url \"$SOURCE_URL\" --table orders",
      "",
      "A URL is jdbc:postgresql://host:5432/database?user=pawl. The password comes",
      "from PAWL_PASSWORD, PGPASSWORD or ~/.pgpass."
    })
public final class Main implements CommandLine.IVersionProvider {
  static final int ERROR = 2;

  public static void main(String[] arguments) {

    System.exit(
        new CommandLine(new Main())
            .setCaseInsensitiveEnumValuesAllowed(true)
            .setExpandAtFiles(false)
            .setExecutionExceptionHandler(Main::report)
            .execute(arguments));
  }

  private static int report(
      Exception failure, CommandLine command, CommandLine.ParseResult parsed) {
    if (failure instanceof InputException || failure instanceof StopException) {
      System.err.println(
          "pawl: " + String.valueOf(failure.getMessage()).replaceAll("\\.$", "") + ".");
    } else if (failure instanceof SqlFailure) {
      System.err.println("pawl: PostgreSQL refused: " + failure.getMessage());
    } else {
      System.err.println("pawl: " + failure);
    }
    return ERROR;
  }

  @Override
  public String[] getVersion() {
    return new String[] {"pawl " + Release.version()};
  }
}
