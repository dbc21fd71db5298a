package dev.pawl.setup;

import static java.util.Objects.requireNonNull;

import dev.pawl.postgres.jdbc.Db;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * How `pawl plan` reached a database, without the password.
 *
 * @param url with no user and no password in it
 */
record Login(
    String url, String host, String port, String database, String role, Optional<String> sslMode) {
  static Login of(Db db, String url) {
    Properties parts = requireNonNull(org.postgresql.Driver.parseURL(url, null));
    String[] halves = url.split("\\?", 2);
    String options =
        halves.length == 1
            ? ""
            : Stream.of(halves[1].split("&", -1))
                .filter(option -> !option.matches("(?i)(user|\\w*password)(=.*)?"))
                .collect(Collectors.joining("&"));
    return new Login(
        halves[0] + (options.isEmpty() ? "" : "?" + options),
        first(parts, "PGHOST"),
        first(parts, "PGPORT"),
        db.texts("SELECT current_database()").get(0),
        db.texts("SELECT session_user").get(0),
        Optional.ofNullable(parts.getProperty("sslmode")));
  }

  /** A URL can name several servers, and Debezium takes one. */
  private static String first(Properties parts, String name) {
    return parts.getProperty(name, "").split(",", -1)[0];
  }
}
