package dev.pawl.cli;

import picocli.CommandLine.Option;

/** The option that says who a recorded action is by. */
final class ActorOption {
  @Option(
      names = "--by",
      paramLabel = "NAME",
      description = "Who to record in pawl.batches. Default: the system user.")
  String name = System.getProperty("user.name");
}
