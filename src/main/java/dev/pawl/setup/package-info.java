/**
 * `pawl plan`: reads a PostgreSQL source and its target, and works out how to replicate one into
 * the other. Start at {@link dev.pawl.setup.Setup}.
 *
 * <p>It uses {@code postgres} and the packages below that.
 */
package dev.pawl.setup;
