/**
 * What a task needs of the database that it writes to, as interfaces. {@code postgres} implements
 * them, and the root package wires the two together.
 *
 * <p>It uses {@code plan} and the packages below that.
 */
package dev.pawl.target;
