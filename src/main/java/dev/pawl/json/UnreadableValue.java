package dev.pawl.json;

/**
 * Stands for a key or value that Pawl's converter could not read, so that the task can name the
 * record. The converter knows neither its partition nor its offset.
 */
public record UnreadableValue(String problem, byte[] bytes) {
  @Override
  public String toString() {
    return problem;
  }
}
