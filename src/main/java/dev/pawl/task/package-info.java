/**
 * One task at work. {@link dev.pawl.task.SinkPipeline} is Connect's side of it, and {@link
 * dev.pawl.task.Writer} the side that owns checkpoints, writes batches and waits out outages.
 *
 * <p>It uses {@code apply}, {@code transaction} and the packages below them, and never {@code
 * postgres}.
 */
package dev.pawl.task;
