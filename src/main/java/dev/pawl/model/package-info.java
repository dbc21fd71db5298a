/**
 * The values that every layer speaks in: changes, rows, types, names and stops.
 *
 * <p>It uses only {@code source}, and nothing of Kafka or JDBC.
 */
package dev.pawl.model;
