/**
 * A task's metrics, which docs/monitoring.md lists.
 *
 * <p>It uses {@code apply}, {@code buffer} and the packages below those.
 */
package dev.pawl.metrics;
