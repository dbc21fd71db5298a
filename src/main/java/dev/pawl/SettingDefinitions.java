package dev.pawl;

import static dev.pawl.PawlConfig.BROKERS;
import static dev.pawl.PawlConfig.MIRROR_ROLE;
import static dev.pawl.PawlConfig.PASSWORD;
import static dev.pawl.PawlConfig.POSITION_MODE;
import static dev.pawl.PawlConfig.RECONCILE;
import static dev.pawl.PawlConfig.SOURCE_PASSWORD;
import static dev.pawl.PawlConfig.SOURCE_URL;
import static dev.pawl.PawlConfig.SOURCE_USER;
import static dev.pawl.PawlConfig.TRANSACTION_TOPIC;
import static dev.pawl.PawlConfig.URL;
import static dev.pawl.PawlConfig.USER;
import static org.apache.kafka.common.config.ConfigDef.Importance.HIGH;
import static org.apache.kafka.common.config.ConfigDef.Importance.LOW;
import static org.apache.kafka.common.config.ConfigDef.Importance.MEDIUM;
import static org.apache.kafka.common.config.ConfigDef.NO_DEFAULT_VALUE;
import static org.apache.kafka.common.config.ConfigDef.Type.BOOLEAN;
import static org.apache.kafka.common.config.ConfigDef.Type.INT;
import static org.apache.kafka.common.config.ConfigDef.Type.LIST;
import static org.apache.kafka.common.config.ConfigDef.Type.LONG;
import static org.apache.kafka.common.config.ConfigDef.Type.STRING;

import dev.pawl.catalog.Identifiers;
import dev.pawl.debezium.KeyFields;
import dev.pawl.debezium.TableNameFormat;
import dev.pawl.debezium.TableNameMap;
import dev.pawl.model.FieldLists;
import dev.pawl.postgres.meta.Subscription;
import java.net.URL;
import java.util.Objects;
import java.util.function.Consumer;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.config.ConfigDef.Range;
import org.apache.kafka.common.config.ConfigDef.ValidString;
import org.apache.kafka.common.config.ConfigException;

/**
 * The name, type, default and meaning of each setting. The table in docs/settings.md is generated
 * from it.
 */
final class SettingDefinitions {
  static final ConfigDef ALL =
      new ConfigDef()
          .define(
              URL,
              STRING,
              NO_DEFAULT_VALUE,
              HIGH,
              "The target's JDBC URL, such as `jdbc:postgresql://host:5432/warehouse`. Driver options such as `sslmode` go here.")
          .define(USER, STRING, null, HIGH, "The role that Pawl connects as.")
          .define(PASSWORD, ConfigDef.Type.PASSWORD, null, HIGH, "The role's password.")
          .define(
              BROKERS,
              LIST,
              NO_DEFAULT_VALUE,
              HIGH,
              "The brokers that hold the topics, for Pawl's own clients. Any other client setting also takes the prefix `kafka.`.")
          .define(
              "kafka.sasl.jaas.config",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "The SASL login of Pawl's own clients.")
          .define(
              "kafka.ssl.key.password",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "The password of their private key.")
          .define(
              "kafka.ssl.keystore.key",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "Their private key, in PEM.")
          .define(
              "kafka.ssl.keystore.password",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "The password of their key store.")
          .define(
              "kafka.ssl.truststore.password",
              ConfigDef.Type.PASSWORD,
              null,
              LOW,
              "The password of their trust store.")
          .define(
              SOURCE_URL,
              STRING,
              null,
              MEDIUM,
              "The JDBC URL of a PostgreSQL source, with which the connector compares and repairs its tables. Setting it declares that the feed carries whole tables, with no row filter and no transform of values.")
          .define(
              SOURCE_USER,
              STRING,
              null,
              MEDIUM,
              "The role that reads the source. It needs no right but to read the tables.")
          .define(SOURCE_PASSWORD, ConfigDef.Type.PASSWORD, null, MEDIUM, "That role's password.")
          .define(
              "audit.interval.ms",
              LONG,
              86_400_000,
              Range.atLeast(0),
              MEDIUM,
              "With `source.url`, how often every table is compared and repaired. 0 repairs only tables in doubt.")
          .define(
              "table.name.format",
              STRING,
              Subscription.Naming.DEFAULT.format(),
              parsedBy(TableNameFormat::new),
              MEDIUM,
              "The target table, as `table` (in schema `public`) or `schema.table`. It can use `${source.schema}`, `${source.table}`, `${source.db}` and `${topic}`. The database's name stands in where a source has no schema.")
          .define(
              "table.name.map",
              STRING,
              "",
              parsedBy(TableNameMap::new),
              MEDIUM,
              "Targets for particular source tables, as `regex:target;…`. A regex must match the whole of the source's `schema.table`, the first match wins, and `$1` in a target is its first group. Tables that map to one target are one table with one key space.")
          .define(
              "shard.column",
              STRING,
              null,
              parsedBy(SettingDefinitions::requireColumnName),
              MEDIUM,
              "The name of a text column that every target gains as part of its key. It holds the source's `db.schema.table`, so that any number of tenants or shards can share a target.")
          .define(
              "name.case",
              STRING,
              "keep",
              ValidString.in("keep", "lower"),
              MEDIUM,
              "With `lower`, the schemas, tables and columns that Pawl makes get lower-case names. Those that exist keep their names.")
          .define(
              "field.exclude.list",
              STRING,
              "",
              parsedBy(FieldLists::parse),
              MEDIUM,
              "Columns to keep out of the target, as `column` or `schema.table:column`, with commas between them. `topic:column` works too.")
          .define(
              "field.include.list",
              STRING,
              "",
              parsedBy(FieldLists::parse),
              MEDIUM,
              "The only columns to keep besides the key, written in the same way. A table that no entry is about keeps all.")
          .define(
              "schema.evolution",
              STRING,
              "basic",
              ConfigDef.CaseInsensitiveValidString.in("basic", "none"),
              MEDIUM,
              "With `none`, Pawl alters no table of yours, and a column that a mirror lacks is a stop.")
          .define(
              MIRROR_ROLE,
              STRING,
              "origin",
              ValidString.in("origin", "replica"),
              MEDIUM,
              "With `replica`, a mirror's triggers and foreign keys do not fire while Pawl writes, as in logical replication. Pawl's role then needs `GRANT SET ON PARAMETER session_replication_role`.")
          .define(
              "table.failure.handling",
              STRING,
              "stop",
              ValidString.in("stop", "pause"),
              MEDIUM,
              "With `pause`, a fault of one table pauses its partitions, and the other tables go on.")
          .define(
              "key.fields",
              STRING,
              "",
              parsedBy(KeyFields::new),
              MEDIUM,
              "Columns that are unique in tables whose records have no key: `id`, or `public.a:id;public.b:x,y`. Without it, such a table is kept without a key.")
          .define(
              "history.enabled",
              BOOLEAN,
              false,
              MEDIUM,
              "Whether to keep every real change in `<table>__history`.")
          .define(
              RECONCILE,
              BOOLEAN,
              false,
              MEDIUM,
              "Whether the connector [sweeps](guides/snapshot.md) by itself, and so deletes each key that a complete snapshot lacks. True declares that the source's snapshots are never filtered.")
          .define(
              TRANSACTION_TOPIC,
              STRING,
              null,
              MEDIUM,
              "Debezium's transaction topic. With it, readers see only whole source transactions.")
          .define(
              "transaction.timeout.ms",
              LONG,
              600_000,
              Range.atLeast(1),
              LOW,
              "How long a source transaction may stay incomplete, with nothing more to read in Kafka, before the task stops.")
          .define(
              "toast.null.handling",
              STRING,
              "stop",
              ValidString.in("stop", "keep", "clear"),
              LOW,
              "What to do when a large value arrives as a null that could also mean \"unchanged\": `stop`, `keep` the stored value, or `clear` it. With `source.url`, `stop` keeps the stored value and reads the row again.")
          .define(
              "nul.character.handling",
              STRING,
              "stop",
              ValidString.in("stop", "remove"),
              LOW,
              "What to do with U+0000 in text and JSON, which PostgreSQL cannot hold: `stop`, or `remove` it. In a key it is always a stop.")
          .define(
              "nanosecond.handling",
              STRING,
              "stop",
              ValidString.in("stop", "cut"),
              LOW,
              "What to do with digits of a time that are finer than PostgreSQL's microsecond: `stop`, or `cut` them off. `cut` still stops where it would merge two keys.")
          .define(
              POSITION_MODE,
              STRING,
              "source",
              ValidString.in("source", "offset"),
              LOW,
              "With `offset`, records that carry no source position are ordered by their Kafka offsets, which gives up [some guarantees](sources.md#records-without-a-position).")
          .define(
              "unavailable.value.placeholder",
              STRING,
              "__debezium_unavailable_value",
              new ConfigDef.NonEmptyString(),
              LOW,
              "The source's setting of the same name.")
          .define(
              "binary.handling.mode",
              STRING,
              "bytes",
              ValidString.in("bytes", "hex", "base64", "base64-url-safe"),
              LOW,
              "The source's setting of the same name. It says how to read text into an existing `bytea` column.")
          .define(
              "decimal.handling.mode",
              STRING,
              "",
              ValidString.in("", "precise", "string", "double"),
              LOW,
              "The source's setting of the same name. Only records without a schema need it, when a number reads both as digits and as base64.")
          .define(
              "time.precision.mode",
              STRING,
              "",
              ValidString.in(
                  "",
                  "adaptive",
                  "adaptive_time_microseconds",
                  "connect",
                  "isostring",
                  "microseconds",
                  "nanoseconds"),
              LOW,
              "The source's setting of the same name. Only records without a schema need it, when a number could count milliseconds, microseconds or nanoseconds.")
          .define(
              "batch.size",
              INT,
              10_000,
              Range.atLeast(1),
              LOW,
              "The most records in one transaction of the target. With `transaction.topic`, a larger source transaction is still written whole.")
          .define(
              "buffer.bytes",
              LONG,
              48 << 20,
              Range.atLeast(1 << 16),
              LOW,
              "About how much heap a task's decoded records may take. One poll can go over it.")
          .define(
              "retry.backoff.ms",
              LONG,
              200,
              Range.atLeast(1),
              LOW,
              "The first wait in an outage. It doubles up to five seconds, and retries never end.")
          .define(
              "hold.grace.ms",
              LONG,
              10_000,
              Range.atLeast(0),
              LOW,
              "How long Pawl waits for a record that the source may still be publishing on another partition, once all partitions have caught up.");

  private SettingDefinitions() {}

  private static ConfigDef.Validator parsedBy(Consumer<String> parser) {
    return (name, value) -> {
      try {
        parser.accept(Objects.toString(value, ""));
      } catch (IllegalArgumentException e) {
        throw new ConfigException(name, value, e.getMessage());
      }
    };
  }

  private static void requireColumnName(String name) {
    if (!Identifiers.column(name).equals(name)) {
      throw new IllegalArgumentException(
          "choose a name of at most 63 bytes that is no system column's and does not start with _pawl_");
    }
  }
}
