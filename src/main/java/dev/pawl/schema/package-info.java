/**
 * A target table's columns, how each shape of record maps onto them, and which changes of columns a
 * new shape calls for.
 *
 * <p>It uses {@code rule}, {@code catalog} and the packages below those. It does no I/O, and it
 * answers with values and never with exceptions.
 */
package dev.pawl.schema;
