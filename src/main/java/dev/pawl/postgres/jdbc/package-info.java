/**
 * A connection to PostgreSQL, and its errors.
 *
 * <p>It uses {@code target} for the kinds of error, and knows nothing of Pawl's tables.
 */
package dev.pawl.postgres.jdbc;
