/**
 * What the commands `sync`, `verify` and `status` do, apart from their options and output.
 *
 * <p>It uses {@code compare} and the packages below that.
 */
package dev.pawl.ops;
