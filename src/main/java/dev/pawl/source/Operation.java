package dev.pawl.source;

/** Debezium's operations, and a null-valued record that came without its delete event. */
public enum Operation {
  CREATE,
  UPDATE,
  DELETE,
  READ,
  TRUNCATE,
  LONE_NULL
}
