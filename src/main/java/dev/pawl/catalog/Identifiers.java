package dev.pawl.catalog;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.pawl.model.TableName;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Collectors;

/** The names that Pawl derives, and their quoting. */
public final class Identifiers {
  public static final String VERSIONS = "__versions";
  public static final String HISTORY = "__history";
  public static final String PENDING = "__pending";
  public static final String AS_OF = "__as_of";
  public static final String PERIODS = "__periods";
  public static final String REQUIRE_KEPT = "__require_kept";

  /** The suffixes of the tables and views that one table can have. */
  public static final List<String> RELATIONS = List.of("", VERSIONS, HISTORY, PENDING, PERIODS);

  private static final int MAX_BYTES = 63;
  private static final Set<String> SYSTEM_COLUMNS =
      Set.of("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid");

  private Identifiers() {}

  public static String quote(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  public static String qualified(TableName table, String suffix) {
    return quote(fit(table.schema(), "")) + "." + quote(fit(table.table(), suffix));
  }

  /** PostgreSQL would cut a long name and so merge it with others. A hash keeps them apart. */
  public static String fit(String name, String suffix) {
    return (name + suffix).getBytes(UTF_8).length <= MAX_BYTES
        ? name + suffix
        : hashed(name, suffix);
  }

  /** A field's column. A view can use a system column's name or one of Pawl's; a table cannot. */
  public static String column(String field) {
    return SYSTEM_COLUMNS.contains(field) || field.startsWith("_pawl_")
        ? hashed(field, "")
        : fit(field, "");
  }

  private static String hashed(String name, String suffix) {
    String tail =
        "_" + UUID.nameUUIDFromBytes(name.getBytes(UTF_8)).toString().substring(0, 8) + suffix;
    String head = name;
    while ((head + tail).getBytes(UTF_8).length > MAX_BYTES) {
      head = head.substring(0, head.offsetByCodePoints(head.length(), -1));
    }
    return head + tail;
  }

  public static <T> String join(Collection<T> items, Function<T, String> text) {
    return items.stream().map(text).collect(Collectors.joining(", "));
  }

  /** Names for a message, as "a", "a and b" or "a, b and c". */
  public static String listed(Collection<String> names) {
    List<String> all = List.copyOf(names);
    return all.size() < 2
        ? String.join("", all)
        : String.join(", ", all.subList(0, all.size() - 1)) + " and " + all.get(all.size() - 1);
  }
}
