/**
 * Columns and names as the target has them.
 *
 * <p>It uses {@code model} and the packages below that.
 */
package dev.pawl.catalog;
