/**
 * Lets records through in whole source transactions, for a connector with `transaction.topic`.
 *
 * <p>It uses {@code buffer}, {@code kafka} and the packages below them.
 */
package dev.pawl.transaction;
