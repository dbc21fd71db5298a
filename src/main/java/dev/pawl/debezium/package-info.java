/**
 * Turns Debezium's records, whole or flattened, into changes.
 *
 * <p>It uses {@code value} and the packages below that.
 */
package dev.pawl.debezium;
