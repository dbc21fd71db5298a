package dev.pawl.stack;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** One run of `bin/pawl` from the built zip, in a folder outside the checkout. */
public record Cli(int exit, String out, String err) {

  public static Cli run(Database target, String command, String... options) {
    return run(
        Map.of(
            "PAWL_PASSWORD",
            Postgres.PASSWORD,
            "PAWL_SOURCE_PASSWORD",
            Postgres.PASSWORD,
            "PGUSER",
            "postgres"),
        "",
        command(target, command, options));
  }

  public static List<String> command(Database target, String command, String... options) {
    return Stream.concat(Stream.of(script(), command, "--url", target.url()), Stream.of(options))
        .toList();
  }

  public static Cli run(Map<String, String> environment, String input, List<String> command) {
    return Unchecked.get(
        () -> {
          Path folder = Parts.scratch("cli");
          ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile());

          builder.environment().putAll(environment);
          builder
              .redirectInput(Files.writeString(folder.resolve("in"), input).toFile())
              .redirectOutput(folder.resolve("out").toFile())
              .redirectError(folder.resolve("err").toFile());
          return new Cli(
              builder.start().waitFor(),
              Files.readString(folder.resolve("out")).strip(),
              Files.readString(folder.resolve("err")).strip());
        });
  }

  /** Runs commands of the manual, with `pawl` on the path and `$URL` set. */
  public static Cli script(Database target, String commands) {
    return run(
        Map.of(
            "PATH",
            Parts.pawl().resolve("bin") + ":" + System.getenv("PATH"),
            "URL",
            target.url() + "?user=postgres",
            "PAWL_PASSWORD",
            Postgres.PASSWORD),
        "",
        List.of("sh", "-ec", commands));
  }

  public static String script() {
    return Parts.pawl().resolve("bin").resolve("pawl").toString();
  }

  /** The output of a run that must have succeeded in silence. */
  public String succeeded() {
    assertThat(exit + " " + err).as(out).isEqualTo("0 ");
    return out;
  }

  /** The complaint of a run that must have failed. */
  public String refused() {
    assertThat(exit).as(out + err).isEqualTo(2);
    return err;
  }
}
