package dev.pawl.it;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Cli;
import dev.pawl.stack.Docs;
import dev.pawl.stack.Wait;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * One page of docs/guides, whose shell blocks a test runs in their order, with its own stack's
 * addresses.
 */
final class Guide implements AutoCloseable {
  /**
   * Where the commands run.
   *
   * @param replacements what stands in for the examples' names and addresses, in this order
   */
  record Shell(Path folder, Map<String, String> variables, Map<String, String> replacements) {
    Cli run(String commands) {
      String local = commands;
      for (Map.Entry<String, String> replacement : replacements.entrySet()) {
        local = local.replace(replacement.getKey(), replacement.getValue());
      }
      return Cli.run(variables, "", List.of("sh", "-ec", "cd '" + folder + "'\n" + local));
    }
  }

  private final Shell shell;
  private final Deque<String> blocks;

  Guide(String name, Shell shell) {
    this.shell = shell;
    blocks = new ArrayDeque<>(Docs.blocks("docs/guides/" + name + ".md", "sh"));
  }

  /** Runs the next block, which must succeed, and returns its output. */
  String next() {
    String block = blocks.remove();
    Cli run = shell.run(block);
    assertThat(run.exit()).as(block + run.out() + run.err()).isZero();
    return run.out();
  }

  /** As {@link #next}, for a block that the guide has the reader try until it shows something. */
  String nextUntil(String expected) {
    String block = blocks.remove();
    List<Cli> runs = new ArrayList<>();
    try {
      Wait.until(
          block,
          () -> {
            Wait.millis(runs.isEmpty() ? 0 : 1000);
            runs.add(0, shell.run(block));
            return runs.get(0).exit() == 0
                && Pattern.compile(expected).matcher(runs.get(0).out()).find();
          });
    } catch (org.awaitility.core.ConditionTimeoutException e) {
      throw new AssertionError(block + "does not show " + expected + ": " + runs.get(0), e);
    }
    return runs.get(0).out();
  }

  @Override
  public void close() {
    assertThat(blocks).as("the blocks that were not run").isEmpty();
  }
}
