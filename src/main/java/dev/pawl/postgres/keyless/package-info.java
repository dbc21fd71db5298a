/**
 * Tables without a key. Their versions are a ledger with an entry for each insert, delete and
 * snapshot read, and the order in which entries arrive does not matter.
 *
 * <p>It uses {@code postgres.mirror} and the packages below that.
 */
package dev.pawl.postgres.keyless;
