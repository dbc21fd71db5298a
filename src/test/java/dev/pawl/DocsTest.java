package dev.pawl;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.model.Doubt;
import dev.pawl.model.StopCode;
import dev.pawl.stack.Docs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.common.config.ConfigDef;
import org.junit.jupiter.api.Test;

/** The manual says what the code does. `-Dpawl.docs.write` brings the settings page up to date. */
class DocsTest {
  @Test
  void theSettingsTableIsTheConfigDef() throws IOException {
    String table =
        PawlConfig.DEFINITION.configKeys().values().stream()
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
  void theRunbookHasARowForEachDoubt() {
    assertThat(
            Docs.text("docs/runbook.md")
                .lines()
                .dropWhile(line -> !line.equals("## Doubts"))
                .filter(line -> line.startsWith("| `"))
                .map(line -> line.split("`", -1)[1]))
        .containsExactlyElementsOf(Stream.of(Doubt.values()).map(Doubt::toString).toList());
  }

  @Test
  void everyLinkLeadsSomewhere() throws IOException {
    try (Stream<Path> pages = Files.list(Path.of("docs"))) {
      for (Path page :
          Stream.concat(Stream.of(Path.of("README.md")), pages)
              .filter(file -> file.toString().endsWith(".md"))
              .toList()) {
        Pattern.compile("]\\(([^)#:]*)(?:#([^)]+))?\\)")
            .matcher(Files.readString(page))
            .results()
            .forEach(
                link -> {
                  Path linked =
                      link.group(1).isEmpty()
                          ? page
                          : page.toAbsolutePath().resolveSibling(link.group(1));
                  assertThat(linked).exists();
                  if (link.group(2) != null) {
                    assertThat(anchors(linked))
                        .as(page + ": " + link.group())
                        .contains(link.group(2));
                  }
                });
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
