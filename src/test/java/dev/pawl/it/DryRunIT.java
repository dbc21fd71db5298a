package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Database;
import dev.pawl.stack.Postgres;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A migration cannot be undone, and fails the tasks of the older release. */
class DryRunIT {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "prune --tombstones",
        "repair --source-url jdbc:postgresql:unused",
        "erase --table docs --key 3"
      })
  void aDryRunDoesNotMigrate(String command) throws IOException {
    Database target = Postgres.shared().newDatabase();
    target.assumeIcu();
    target.run(Files.readString(Path.of("src", "test", "resources", "format-1.dump")));
    String[] words = (command + " --dry-run").split(" ", -1);
    assertThat(Cli.run(target, words[0], Arrays.copyOfRange(words, 1, words.length)).err())
        .contains("Upgrade the connector first");
    assertThat(target.value("SELECT max(version) FROM pawl.format")).isEqualTo("1");
  }
}
