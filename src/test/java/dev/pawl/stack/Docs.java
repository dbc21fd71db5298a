package dev.pawl.stack;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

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

  public static String block(String page, String language) {
    return blocks(page, language).get(0);
  }
}
