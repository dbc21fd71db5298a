package dev.pawl.core;

/**
 * Stands for a key or value that Pawl's converter could not read, so that the task can name the
 * record. The converter knows neither its partition nor its offset.
 */
public record Unreadable(String problem, byte[] bytes) {
  @Override
  public String toString() {
    return problem;
  }
}
