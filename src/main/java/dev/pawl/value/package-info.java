/**
 * Reads the values of Connect's structs as PostgreSQL's text, and says which type each field has.
 *
 * <p>It uses {@code source}, {@code model}, {@code json} and Connect's data classes.
 */
package dev.pawl.value;
