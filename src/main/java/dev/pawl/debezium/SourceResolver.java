package dev.pawl.debezium;

import dev.pawl.model.ChangeSource;
import dev.pawl.model.ChangeSource.Grouping;
import dev.pawl.model.ChangeSource.Keying;
import dev.pawl.model.FieldLists;
import dev.pawl.model.LruCache;
import dev.pawl.model.Stop;
import dev.pawl.model.StopCode;
import dev.pawl.model.StopException;
import dev.pawl.model.TableName;
import dev.pawl.source.Feed;
import dev.pawl.source.SourceDialect;
import dev.pawl.source.SourceTraits;
import dev.pawl.value.FieldAccess;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.sink.SinkRecord;
import org.jspecify.annotations.Nullable;

/** Says which table a record comes from and goes to. Records of one table share the answer. */
final class SourceResolver {
  private static final int MAX_SOURCES = 20_000;
  private static final String ROUTERS_FIELD = "__dbz__physicalTableIdentifier";

  private record Spec(
      String topic,
      SourceDialect dialect,
      Feed feed,
      boolean hasKey,
      List<String> keyNames,
      boolean routed,
      boolean tellsInserts) {}

  private record Resolved(Spec spec, @Nullable Schema keySchema, ChangeSource source) {}

  private final RecordDecoder.Options options;
  private final Map<String, Resolved> lastOfTopic = new HashMap<>();
  private final LruCache<Spec, ChangeSource> sources = new LruCache<>(MAX_SOURCES);

  SourceResolver(RecordDecoder.Options options) {
    this.options = options;
  }

  @SuppressWarnings("ReferenceEquality") // Comparing schemas costs more than reading a key.
  ChangeSource of(
      SinkRecord record, SourceDialect dialect, ChangeEvent event, @Nullable Object row) {
    Feed feed = withTableOfTopic(dialect.feed(event.block()), dialect, record.topic());
    boolean hasKey = KeyReader.hasKey(record);
    Resolved last = lastOfTopic.get(record.topic());
    if (last == null
        || last.keySchema() != record.keySchema()
        || last.spec().hasKey() != hasKey
        || last.spec().dialect() != dialect
        || !last.spec().feed().equals(feed)) {
      Spec spec =
          new Spec(
              record.topic(),
              dialect,
              feed,
              hasKey,
              FieldAccess.names(record.key()),
              hasRoutersField(record, feed, row),
              event.tellsInserts());
      last = new Resolved(spec, record.keySchema(), sources.computeIfAbsent(spec, this::resolve));
      lastOfTopic.put(record.topic(), last);
    }
    return last.source();
  }

  /**
   * A record that has lost its position has mostly lost its table too, which Debezium's topics
   * name.
   */
  private Feed withTableOfTopic(Feed feed, SourceDialect dialect, String topic) {
    if (options.demands().positions() || dialect.hasLogPositions() || !feed.namespace().isEmpty()) {
      return feed;
    }
    String[] parts = topic.split("\\.", -1);
    int last = parts.length - 1;
    return last < 2
        ? feed
        : new Feed(
            feed.name(),
            "",
            parts[last - 1],
            feed.table().isEmpty() ? parts[last] : feed.table(),
            "");
  }

  /** For a record that does not name its source. */
  SourceTraits traitsOf(String topic) {
    Resolved last = lastOfTopic.get(topic);
    return last == null ? SourceDialect.unknown() : last.source().traits();
  }

  private ChangeSource resolve(Spec spec) {
    Optional<TableName> mapped = options.map().target(spec.feed());
    TableName target = mapped.orElseGet(() -> options.names().target(spec.feed(), spec.topic()));
    Grouping unsharded = mapped.isPresent() ? Grouping.MERGED : Grouping.ALONE;
    Optional<KeyFields.Columns> declared = options.keyFields().find(spec.feed(), target);
    Keying keyless = declared.isPresent() ? Keying.DECLARED : Keying.NONE;
    Collection<String> key =
        spec.keyNames().isEmpty() && declared.isPresent()
            ? declared.get().names()
            : spec.keyNames();
    return new ChangeSource(
        spec.dialect(),
        spec.feed(),
        target,
        target,
        options.hasShardColumn() || spec.routed() ? Grouping.SHARDED : unsharded,
        spec.hasKey() ? Keying.RECORD_KEY : keyless,
        spec.tellsInserts(),
        filterOf(spec, target, spec.dialect().sendsDocuments() ? List.of(DocumentReader.ID) : key));
  }

  private FieldLists.Filter filterOf(Spec spec, TableName target, Collection<String> key) {
    FieldLists.Filter filter = options.lists().filterFor(spec.feed(), spec.topic(), target);
    for (String column : key) {
      if (filter.excludes(column)) {
        throw new StopException(
            new Stop(
                StopCode.EXCLUDED_COLUMN,
                "field.exclude.list names column "
                    + column
                    + ", which is part of the key of "
                    + target,
                "take it off the list, or write the entry as schema.table:column for other tables only; to hide a key, hash it at the source with column.mask.hash"));
      }
    }
    return filter.withKey(key);
  }

  /**
   * ByLogicalTableRouter adds a text field to the end of the key. If the user has renamed that, it
   * shows by being no column, on a topic that is not the table's own.
   */
  private static boolean hasRoutersField(SinkRecord record, Feed feed, @Nullable Object row) {
    List<String> names = FieldAccess.names(record.key());
    if (names.size() < 2) {
      return false;
    }
    String added = names.get(names.size() - 1);
    return added.equals(ROUTERS_FIELD)
        || (row != null
            && !FieldAccess.has(row, added)
            && FieldAccess.get(record.key(), added) instanceof String
            && !record.topic().endsWith("." + feed.dataCollection()));
  }
}
