/**
 * What one change does to one key.
 *
 * <p>It uses {@code sweep} and the packages below that. It does no I/O, and it answers with values
 * and never with exceptions.
 */
package dev.pawl.rule;
