package dev.pawl.model;

/** A Kafka partition, under the name it had before any transform. */
public record Partition(String topic, int number) implements Comparable<Partition> {
  @Override
  public int compareTo(Partition other) {
    int byTopic = topic.compareTo(other.topic);
    return byTopic != 0 ? byTopic : Integer.compare(number, other.number);
  }

  @Override
  public String toString() {
    return "topic " + topic + " partition " + number;
  }
}
