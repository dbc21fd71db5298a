/**
 * Writes to the user's own tables, in an order that their constraints allow. Rows that a foreign
 * key keeps out wait here.
 *
 * <p>It uses {@code postgres.table} and the packages below that.
 */
package dev.pawl.postgres.mirror;
