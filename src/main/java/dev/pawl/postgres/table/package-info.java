/**
 * Reads and writes the rows of one target table: its versions, its history and its mirror.
 *
 * <p>It uses {@code postgres.meta} and the packages below that.
 */
package dev.pawl.postgres.table;
