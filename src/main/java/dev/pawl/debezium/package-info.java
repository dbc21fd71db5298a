/**
 * Turns Debezium's records, whole or flattened, into changes whose values are in PostgreSQL's text
 * forms.
 *
 * <p>It uses {@code source}, {@code model}, {@code json} and Connect's data classes.
 */
package dev.pawl.debezium;
