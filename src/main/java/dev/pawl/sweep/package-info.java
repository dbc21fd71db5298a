/**
 * Decides what a source's snapshots prove: which keys are gone, and which tables are one. It does
 * no I/O.
 *
 * <p>It uses {@code checkpoint} and the packages below that.
 */
package dev.pawl.sweep;
