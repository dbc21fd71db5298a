/**
 * Repairs tables from their source, for `pawl repair` and for the connector's audit. Start at
 * {@link dev.pawl.repair.TableRepair}.
 *
 * <p>It uses {@code compare} and the packages below that.
 */
package dev.pawl.repair;
