/**
 * One class for each table in the schema `pawl`.
 *
 * <p>It uses {@code postgres.jdbc}, and {@code target} and the packages below that.
 */
package dev.pawl.postgres.meta;
