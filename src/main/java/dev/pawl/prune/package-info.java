/**
 * What the commands `prune` and `erase` do, beside a running connector.
 *
 * <p>It uses {@code compare} and the packages below that.
 */
package dev.pawl.prune;
