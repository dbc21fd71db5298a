package dev.pawl;

import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Answers the settings that are not Pawl's: those of the JDBC sinks, and misspellings. */
final class ForeignSettings {
  /**
   * A setting of another sink: the values that ask for what Pawl does anyway, and what to do
   * instead.
   */
  private record Answer(String names, String sameAsPawl, String advice) {}

  private static final List<Answer> ANSWERS =
      List.of(
          new Answer("insert\\.mode", "upsert", "Pawl always upserts"),
          new Answer(
              "delete\\.enabled|truncate\\.enabled",
              "true",
              "Pawl always applies deletes and truncates; leave them out with the source's skipped.operations"),
          new Answer(
              "primary\\.key\\.mode|pk\\.mode",
              "record_key|record_value",
              "Pawl uses the record's key, or key.fields where a record has none"),
          new Answer("auto\\.create", "true", "Pawl always creates missing tables"),
          new Answer(
              "auto\\.evolve",
              "true",
              "keep Pawl from altering your tables with schema.evolution=none"),
          new Answer(
              "quote\\.identifiers|quote\\.sql\\.identifiers",
              "true|always",
              "Pawl always quotes names; choose them with table.name.format"),
          new Answer(
              "dialect\\.name", "PostgreSqlDatabaseDialect", "Pawl writes to PostgreSQL only"),
          new Answer(
              "db\\.timezone|use\\.time\\.zone|database\\.time_zone",
              "UTC",
              "Pawl never shifts a time"),
          new Answer("use\\.reduction\\.buffer", "true", "Pawl always writes a key once per batch"),
          new Answer(
              "max\\.retries|flush\\.max\\.retries|connection\\.(attempts|backoff\\.ms|restart\\.on\\.errors)",
              "",
              "Pawl retries without end, as often as retry.backoff.ms says"),
          new Answer(
              "connection\\.(pool\\..*|provider)|hibernate\\..*|dialect\\..*",
              "",
              "each task has one connection; set tasks.max, and put driver options in connection.url"),
          new Answer(
              "fields\\.whitelist|column\\.(in|ex)clude\\.list",
              "",
              "choose columns with field.include.list or field.exclude.list"),
          new Answer(
              "(table|collection|column)\\.naming\\.strategy|table\\.types",
              "",
              "choose names with table.name.format, table.name.map and name.case"));

  /**
   * Settings this close to one of Pawl's are taken for slips. The rest may be Connect's or a
   * vendor's.
   */
  private static final int MAX_TYPOS = 2;

  private static final Pattern PAWLS_OWN_PREFIXES =
      Pattern.compile(
          "(connection|history|snapshot|table|toast|hold|buffer|batch|mirror|shard|source|audit|field|nul|nanosecond|position|pawl)\\..*");

  private ForeignSettings() {}

  static Optional<String> problem(String name, String value) {
    Set<String> known = SettingDefinitions.ALL.names();
    if (known.contains(name)
        || PawlConfig.SYNONYMS.containsKey(name)
        || name.equals(PawlConfig.TASK_NUMBER)) {
      return Optional.empty();
    }
    for (Answer answer : ANSWERS) {
      if (name.matches(answer.names())) {
        return value.strip().matches("(?i)" + answer.sameAsPawl())
            ? Optional.empty()
            : Optional.of("Remove " + name + ": " + answer.advice() + ".");
      }
    }
    String nearest = Collections.min(known, Comparator.comparingInt(own -> distance(name, own)));
    if (distance(name, nearest) <= MAX_TYPOS || PAWLS_OWN_PREFIXES.matcher(name).matches()) {
      return Optional.of("Pawl has no setting " + name + ". Did you mean " + nearest + "?");
    }
    return Optional.empty();
  }

  /** Levenshtein's, without regard to case. */
  private static int distance(String typed, String known) {
    String lower = typed.toLowerCase(Locale.ROOT);
    int[] row = IntStream.rangeClosed(0, known.length()).toArray();
    for (int i = 1; i <= lower.length(); i++) {
      int diagonal = row[0];
      row[0] = i;
      for (int j = 1; j < row.length; j++) {
        int best =
            Math.min(
                diagonal + (lower.charAt(i - 1) == known.charAt(j - 1) ? 0 : 1),
                1 + Math.min(row[j], row[j - 1]));
        diagonal = row[j];
        row[j] = best;
      }
    }
    return row[known.length()];
  }
}
