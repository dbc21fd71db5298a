/**
 * PostgreSQL as a {@link dev.pawl.target.Target}, and the work that spans several of its tables:
 * claims, skips, epochs, truncates, sweeps and the migration.
 *
 * <p>It uses its own subpackages, and {@code target} and the packages below that.
 */
package dev.pawl.postgres;
