/**
 * Reads a delimited file, as people really save one, as a complete list of rows.
 *
 * <p>It uses {@code model}.
 */
package dev.pawl.csv;
