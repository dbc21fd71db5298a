/**
 * The classes that Connect loads, and their settings. They wire {@code task} and {@code repair} to
 * {@code postgres}. docs/architecture.md is the map.
 *
 * <p>It may use every package except {@code cli}, {@code ops} and {@code csv}.
 */
package dev.pawl;
