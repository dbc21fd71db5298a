/**
 * What one change does to one key, and which keys a snapshot sweeps.
 *
 * <p>It uses {@code source}, {@code model} and {@code checkpoint}. It does no I/O, and it answers
 * with values and never with exceptions.
 */
package dev.pawl.rule;
