/**
 * Compares a table with its PostgreSQL source, for `pawl verify` and for repairs. Both databases
 * hash their rows, and only those that differ are fetched. Start at {@link
 * dev.pawl.compare.Comparison}.
 *
 * <p>It uses {@code postgres}, {@code debezium} and the packages below them.
 */
package dev.pawl.compare;
