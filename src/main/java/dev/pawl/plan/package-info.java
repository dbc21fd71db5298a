/**
 * Decides a whole batch: which tables must change first, what must be read, and then what is
 * written, held and rejected. Start at {@link dev.pawl.plan.BatchPlanner}.
 *
 * <p>It uses {@code schema}, {@code rule} and the packages below them. It does no I/O, and it
 * answers with a {@link dev.pawl.plan.Decision} and never with an exception.
 */
package dev.pawl.plan;
