package dev.pawl.cli;

import java.util.List;

/** Prints the parts of a report. */
final class Sections {
  private Sections() {}

  /** A section with no lines is left out. */
  static void print(String title, List<String> lines) {
    if (!lines.isEmpty()) {
      System.out.println(title + ":");
      lines.forEach(line -> System.out.println("  - " + line));
      System.out.println();
    }
  }
}
