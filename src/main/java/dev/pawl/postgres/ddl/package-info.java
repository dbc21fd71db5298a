/**
 * Creates and alters a target table's relations, and carries the user's objects through a change.
 *
 * <p>It uses {@code postgres.keyless} and the packages below that.
 */
package dev.pawl.postgres.ddl;
