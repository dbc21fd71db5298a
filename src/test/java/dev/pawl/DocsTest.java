package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.cli.Main;
import dev.pawl.model.Doubt;
import dev.pawl.model.StopCode;
import dev.pawl.simulation.ScriptedTask;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Events;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.common.config.ConfigDef;
import org.junit.jupiter.api.Test;
import picocli.CommandLine;

/** The manual says what the code does. `-Dpawl.docs.write` brings the settings page up to date. */
class DocsTest {
  @Test
  void theSettingsTableIsTheConfigDef() throws IOException {
    String table =
        SettingDefinitions.ALL.configKeys().values().stream()
            .map(
                key ->
                    "| `%s` | %s | %s | %s |\n"
                        .formatted(
                            key.name,
                            key.type.name().toLowerCase(Locale.ROOT),
                            byDefault(key),
                            key.documentation))
            .collect(
                Collectors.joining(
                    "", "| Setting | Type | Default | Meaning |\n|---|---|---|---|\n", "\n"));
    if (System.getProperty("pawl.docs.write") != null) {
      Files.writeString(
          Path.of("docs", "settings.md"),
          Docs.text("docs/settings.md")
              .replaceFirst("(?s)\\| Setting \\|.*?\n\n", Matcher.quoteReplacement(table)));
    }
    assertThat(Docs.text("docs/settings.md")).contains(table);
  }

  private static String byDefault(ConfigDef.ConfigKey key) {
    return !key.hasDefault()
        ? "required"
        : Objects.toString(key.defaultValue, "").isEmpty() ? "none" : "`" + key.defaultValue + "`";
  }

  @Test
  void theRunbookHasAnEntryForEachCode() {
    assertThat(Docs.text("docs/runbook.md").lines().filter(line -> line.startsWith("## `")))
        .containsExactlyElementsOf(
            Stream.of(StopCode.values()).map(code -> "## `" + code + "`").toList());
  }

  @Test
  void theRunbookHasAnEntryForEachDoubt() {
    assertThat(Docs.text("docs/runbook.md").lines().filter(line -> line.startsWith("### `")))
        .containsExactlyElementsOf(
            Stream.of(Doubt.values()).map(doubt -> "### `" + doubt + "`").toList());
  }

  @Test
  void everyCommandAndOptionIsListed() {
    String page = Docs.text("docs/commands.md");
    new CommandLine(new Main())
        .getSubcommands()
        .forEach(
            (name, command) -> {
              String shared = page.substring(0, page.indexOf("## `pawl"));
              String own = page.split("## `pawl " + name + "`", -1)[1].split("\n## ", -1)[0];
              assertThat(command.getCommandSpec().options())
                  .filteredOn(option -> !option.versionHelp())
                  .allSatisfy(
                      option ->
                          assertThat(shared + own).as(name).contains("`" + option.longestName()));
            });
  }

  @Test
  void everyRelationAndColumnOfPawlsIsListed() {
    try (ScriptedTask task = new ScriptedTask()) {
      task.target().run("CREATE TABLE orders (id int PRIMARY KEY, parent int REFERENCES orders)");
      task.with("history.enabled", "true")
          .apply(
              new Events("orders", "id", Events.INT, "parent", Events.INT).create(1, 1, 1),
              new Events("visits", "n", Events.INT).create(2, 1).keyless());
      List<String> names =
          task.target()
              .rows(
                  """
        SELECT oid::regclass::text FROM pg_class
        WHERE relkind IN ('r', 'v', 'S') AND (relnamespace = 'pawl'::regnamespace OR relname ~ '^orders') AND relname !~ '(id|_seq)_seq$'
        UNION SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE attname ~ '^_pawl_' AND relkind IN ('r', 'v')
        """);
      assertThat(
              Pattern.compile("`(pawl\\.\\w+|orders\\w*|_pawl_\\w+)`")
                  .matcher(Docs.text("docs/relations.md"))
                  .results()
                  .map(name -> name.group(1))
                  .collect(Collectors.toSet()))
          .containsAll(names)
          .isSubsetOf(
              Stream.concat(names.stream(), Stream.of("orders__default", "orders__as_of"))
                  .toList());
    }
  }

  @Test
  void everyLinkLeadsSomewhere() throws IOException {
    for (Docs.Link link : Docs.links(Path.of("").toAbsolutePath())) {
      assertThat(link.file()).as(link.toString()).exists();
      if (link.anchor() != null) {
        assertThat(anchors(link.file())).as(link.toString()).contains(link.anchor());
      }
    }
  }

  /** As GitHub makes them from the headings. */
  private static Stream<String> anchors(Path page) {
    return Docs.text(page.toString())
        .lines()
        .filter(line -> line.matches("#+ .*"))
        .map(
            heading ->
                heading
                    .replaceFirst("#+ ", "")
                    .toLowerCase(Locale.ROOT)
                    .replaceAll("[^\\w -]", "")
                    .replace(' ', '-'));
  }
}
