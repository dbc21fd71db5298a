/**
 * Where and when a change happened, and what each kind of source guarantees about that.
 *
 * <p>This is the only package that knows one source database from another. It uses no other.
 */
package dev.pawl.source;
