/**
 * Reads {@code JsonConverter}'s format into Connect's structs, and JSON for Pawl's own state.
 *
 * <p>It uses {@code model} and Connect's data classes.
 */
package dev.pawl.json;
