package dev.pawl.model;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Function;
import java.util.function.ToLongBiFunction;
import org.jspecify.annotations.Nullable;

/** A map that forgets the entries that were used longest ago, once they weigh too much in all. */
public final class LruCache<K, V> {
  private final Map<K, V> entries = new LinkedHashMap<>(16, 0.75f, true);
  private final long maxWeight;
  private final ToLongBiFunction<K, V> weigher;
  private long weight;

  public LruCache(long maxWeight, ToLongBiFunction<K, V> weigher) {
    this.maxWeight = maxWeight;
    this.weigher = weigher;
  }

  public LruCache(long maxEntries) {
    this(maxEntries, (key, value) -> 1);
  }

  public @Nullable V get(K key) {
    return entries.get(key);
  }

  /** Returns the value, which stays however much it weighs until the next one comes. */
  public V put(K key, V value) {
    V replaced = entries.put(key, value);
    weight +=
        weigher.applyAsLong(key, value)
            - (replaced == null ? 0 : weigher.applyAsLong(key, replaced));
    Iterator<Map.Entry<K, V>> eldest = entries.entrySet().iterator();
    while (weight > maxWeight && entries.size() > 1) {
      Map.Entry<K, V> entry = eldest.next();
      weight -= weigher.applyAsLong(entry.getKey(), entry.getValue());
      eldest.remove();
    }
    return value;
  }

  public V computeIfAbsent(K key, Function<K, V> make) {
    V value = entries.get(key);
    return value != null ? value : put(key, make.apply(key));
  }
}
