/**
 * How far the target has come in each Kafka partition, and where a change stands against that: new
 * or replayed, in which epoch, and whether it shows that the source's log went back.
 *
 * <p>It uses {@code source} and {@code model}, and does no I/O.
 */
package dev.pawl.checkpoint;
