/**
 * The options and output of `bin/pawl`.
 *
 * <p>It uses {@code ops}, {@code repair}, {@code setup}, {@code csv}, {@code kafka} and the
 * packages below them.
 */
package dev.pawl.cli;
