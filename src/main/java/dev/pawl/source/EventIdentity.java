package dev.pawl.source;

/**
 * What tells a change of a table without a key from a second copy of it.
 *
 * @param place where it is in the log, which other changes can share
 * @param order its number among those; 0 if there can be no other, and -1 if it is not known
 * @param handledAt when Debezium handled it, in microseconds
 */
public record EventIdentity(Position place, long order, long handledAt) {}
