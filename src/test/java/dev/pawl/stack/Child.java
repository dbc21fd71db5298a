package dev.pawl.stack;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** A process that the stack started, with its output in a log file. */
public final class Child {
  private static final List<Child> ALL = new CopyOnWriteArrayList<>();
  private static final Set<String> LOGGED = ConcurrentHashMap.newKeySet();

  private final Process process;
  private final Path log;

  private Child(Process process, Path log) {
    this.process = process;
    this.log = log;
  }

  public static Child start(String name, Map<String, String> environment, List<String> command) {
    Path log = Parts.log(name);
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.redirectOutput(
        LOGGED.add(name)
            ? ProcessBuilder.Redirect.to(log.toFile())
            : ProcessBuilder.Redirect.appendTo(log.toFile()));
    builder.environment().putAll(environment);
    Child child = new Child(Unchecked.get(builder::start), log);
    ALL.add(child);
    return child;
  }

  /** Starts a main class from the jars of a folder. */
  public static Child java(
      String name,
      Path jars,
      List<String> options,
      Map<String, String> environment,
      String... mainAndArguments) {
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-cp",
                jars + File.separator + "*"));
    command.addAll(
        List.of(
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.log.dev.pawl=info",
            "-Dorg.slf4j.simpleLogger.showDateTime=true"));
    command.addAll(options);
    command.addAll(List.of(mainAndArguments));
    return start(name, environment, command);
  }

  public void succeed() {
    if (Unchecked.get(process::waitFor) != 0) {
      throw new IllegalStateException("A process failed:\n" + output());
    }
  }

  public String output() {
    return Unchecked.get(() -> new String(Files.readAllBytes(log), UTF_8));
  }

  public void requireAlive() {
    if (!process.isAlive()) {
      throw new IllegalStateException("A process ended; see " + log);
    }
  }

  public long pid() {
    return process.pid();
  }

  public void stop() {
    process.destroy();
    Unchecked.get(process::waitFor);
  }

  public void kill() {
    Unchecked.get(process.destroyForcibly()::waitFor);
  }

  static void signal(String signal, long pid) {
    start("signals", Map.of(), List.of("sh", "-c", "kill -" + signal + " " + pid)).succeed();
  }

  static void killAll() {
    ALL.forEach(Child::kill);
  }
}
