package dev.pawl.cli;

import dev.pawl.model.InputException;
import dev.pawl.postgres.MetadataSchema;
import dev.pawl.postgres.jdbc.Db;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that name the target database. */
final class TargetOptions {
  @Option(
      names = "--url",
      required = true,
      paramLabel = "JDBC",
      description = "The target database.")
  String url = "";

  @Option(
      names = "--user",
      paramLabel = "ROLE",
      description = "The role, unless the URL or PGUSER names it.")
  @Nullable String user;

  /** A server that takes no writes will do if {@code readOnly}. */
  Db connect(boolean readOnly) {
    return Db.connect(address(url, user, "PAWL_PASSWORD"), readOnly, Db.SILENCE_SECONDS);
  }

  /** Connects, and starts a transaction. */
  Db open(boolean readOnly) {
    Db db = connect(readOnly);
    db.begin();
    return db;
  }

  /** As {@link #open}, for a command that makes sense only where a connector has run. */
  Db openInstalled() {
    return openInstalled(true);
  }

  /** A dry run that commits as it goes must not migrate, since old tasks would then fail. */
  Db openInstalled(boolean mayMigrate) {
    Db db = open(false);
    if (MetadataSchema.isCurrent(db)) {
      return db;
    }
    if (!MetadataSchema.isInstalled(db)) {
      throw new InputException("Pawl has never written to this database. Check --url");
    }
    if (!mayMigrate) {
      throw new InputException(
          "schema pawl has an older release's format, which a dry run does not migrate. Upgrade the connector first");
    }
    MetadataSchema.install(db);
    return db;
  }

  /** With no password here or in the URL, the driver looks in .pgpass. */
  static Db.Address address(String url, @Nullable String user, String passwordVariable) {
    Map<String, String> environment = System.getenv();
    return new Db.Address(
        url,
        user != null ? user : environment.get("PGUSER"),
        environment.getOrDefault(passwordVariable, environment.get("PGPASSWORD")));
  }
}
