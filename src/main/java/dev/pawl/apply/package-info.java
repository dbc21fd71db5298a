/**
 * Takes a batch through its three phases: read, decide, write.
 *
 * <p>It uses {@code plan} to decide and {@code target} to read and write, and the packages below.
 */
package dev.pawl.apply;
