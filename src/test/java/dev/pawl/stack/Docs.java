package dev.pawl.stack;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Reads the manual, so that tests can run what it says. */
public final class Docs {
  private Docs() {}

  public static String text(String page) {
    return Unchecked.get(() -> Files.readString(Path.of(page)));
  }

  /** A page's code blocks of one language, without the indent of a list item. */
  public static List<String> blocks(String page, String language) {
    return Pattern.compile("(?ms)^( *)```" + language + "\n(.*?)^ *```")
        .matcher(text(page))
        .results()
        .map(block -> block.group(2).replaceAll("(?m)^" + block.group(1), ""))
        .toList();
  }

  /** A link from one page to a file, and perhaps to a heading there. */
  public record Link(Path page, Path file, String anchor) {}

  /** The links in the README, the changelog and the manual of a checkout or an unpacked zip. */
  public static List<Link> links(Path root) throws IOException {
    try (Stream<Path> manual = Files.walk(root.resolve("docs"))) {
      return Stream.concat(Stream.of("README.md", "CHANGELOG.md").map(root::resolve), manual)
          .filter(file -> file.toString().endsWith(".md"))
          .flatMap(
              page ->
                  Pattern.compile("]\\(([^)#:]*)(?:#([^)]+))?\\)")
                      .matcher(text(page.toString()))
                      .results()
                      .map(
                          link ->
                              new Link(
                                  page,
                                  link.group(1).isEmpty()
                                      ? page
                                      : page.resolveSibling(link.group(1)).normalize(),
                                  link.group(2))))
          .toList();
    }
  }

  public static String block(String page, String language) {
    return blocks(page, language).get(0);
  }
}
