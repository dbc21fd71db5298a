/**
 * The options and output of `bin/pawl`.
 *
 * <p>It uses {@code ops}, {@code csv}, {@code postgres}, {@code kafka} and the packages below them.
 */
package dev.pawl.cli;
