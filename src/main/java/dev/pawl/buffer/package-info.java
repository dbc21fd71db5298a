/**
 * The decoded records between Connect's thread and the writer's, and each partition's state.
 *
 * <p>It uses {@code plan} for holds, and the packages below that. It does no I/O.
 */
package dev.pawl.buffer;
