package dev.pawl.transaction;

import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * The numbers that a transaction's records have within it, by table. A repeat can come on another
 * partition than its first copy, if it has no key or partitions were added, and only its number
 * then shows that it is one.
 */
final class EventNumbers {
  /** This bounds the memory for a table at 8 MB. */
  private static final long MAX_NUMBER = 1 << 26;

  private final Map<String, BitSet> numbers = new HashMap<>();
  private final Set<String> unnumbered = new HashSet<>();

  void add(String table, long number) {
    if (number < 1 || number > MAX_NUMBER) {
      unnumbered.add(table);
    } else {
      numbers.computeIfAbsent(table, absent -> new BitSet()).set((int) number);
    }
  }

  /** How many different changes some records of a table can be, at most. */
  long distinct(String table, long records) {
    BitSet met = numbers.get(table);
    return met == null || unnumbered.contains(table)
        ? records
        : Math.min(records, met.cardinality());
  }
}
