package dev.pawl.stack;

import io.debezium.config.Configuration;
import io.debezium.connector.SnapshotRecord;
import io.debezium.connector.oracle.OracleConnection;
import io.debezium.connector.oracle.OracleConnectorConfig;
import io.debezium.connector.oracle.OracleValueConverters;
import io.debezium.connector.oracle.Scn;
import io.debezium.connector.sqlserver.Lsn;
import io.debezium.connector.sqlserver.SqlServerConnectorConfig;
import io.debezium.connector.sqlserver.SqlServerValueConverters;
import io.debezium.relational.Column;
import io.debezium.relational.TableId;
import io.debezium.relational.ValueConverterProvider;
import io.debezium.relational.mapping.PropagateSourceMetadataToSchemaParameter;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HexFormat;
import java.util.Locale;
import oracle.sql.CharacterSet;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.data.Struct;

/** Source blocks and values of SQL Server and Oracle, made by their connectors' own classes. */
public final class VendorRecords {
  private static final SqlServerConnectorConfig SQL_SERVER =
      new SqlServerConnectorConfig(settings());
  private static final OracleConnectorConfig ORACLE = new OracleConnectorConfig(settings());

  private VendorRecords() {}

  private static Configuration settings(String... pairs) {
    Configuration.Builder settings =
        Configuration.create()
            .with("topic.prefix", "src")
            .with("database.names", "shop")
            .with("database.dbname", "shop");
    for (int i = 0; i < pairs.length; i += 2) {
      settings.with(pairs[i], pairs[i + 1]);
    }
    return settings.build();
  }

  /** The high bits of a number are the log's file, so that all three groups of an LSN count. */
  public static Lsn lsn(long number) {
    return Lsn.valueOf(
        ByteBuffer.allocate(10)
            .putInt(1 + (int) (number >> 20))
            .putInt((int) (number >> 8 & 0xfff) << 20)
            .putShort((short) (number & 0xff))
            .array());
  }

  /** Takes Debezium's snapshot marker for a read, which has no LSN of its own. */
  public static Struct sqlServer(String table, long commit, long own, long micros, String marker) {
    io.debezium.connector.sqlserver.SourceInfo info =
        new io.debezium.connector.sqlserver.SourceInfo(SQL_SERVER) {};
    info.setTableId(new TableId("shop", "public", table));
    info.setCommitLsn(lsn(commit));
    info.setSourceTime(Instant.EPOCH.plus(micros, ChronoUnit.MICROS));
    info.setSnapshot(snapshot(marker));
    if (marker == null) {
      info.setChangeLsn(lsn(own));
      info.setEventSerialNo(1L);
    }
    return info.struct();
  }

  /** A streamed change. Its number in its transaction is null before Debezium 3.2. */
  public static Struct oracle(
      String table, long commit, long own, long txId, Long number, long micros) {
    io.debezium.connector.oracle.SourceInfo info = oracleInfo(table, own, micros);
    info.setEventCommitScn(Scn.valueOf(commit));
    info.setCommitTime(info.getSourceTime());
    info.setTransactionId(HexFormat.of().toHexDigits(txId));
    info.setTransactionSequence(number);
    return info.struct();
  }

  /** A read; or, with no marker, a change as OpenLogReplicator gives it. */
  public static Struct oracle(String table, long scn, long micros, String marker) {
    io.debezium.connector.oracle.SourceInfo info = oracleInfo(table, scn, micros);
    info.setSnapshot(snapshot(marker));
    return info.struct();
  }

  private static io.debezium.connector.oracle.SourceInfo oracleInfo(
      String table, long scn, long micros) {
    io.debezium.connector.oracle.SourceInfo info =
        new io.debezium.connector.oracle.SourceInfo(ORACLE) {};
    info.tableEvent(new TableId("shop", "public", table));
    info.setEventScn(Scn.valueOf(scn));
    info.setSourceTime(Instant.ofEpochSecond(micros / 1_000_000));
    info.setSnapshot(SnapshotRecord.FALSE);
    return info;
  }

  private static SnapshotRecord snapshot(String marker) {
    return marker == null
        ? SnapshotRecord.FALSE
        : SnapshotRecord.valueOf(marker.toUpperCase(Locale.ROOT));
  }

  /** Takes settings of the source connector, as names and values in turn. */
  public static ValueConverterProvider sqlServerTypes(String... settings) {
    SqlServerConnectorConfig config = new SqlServerConnectorConfig(settings(settings));
    return new SqlServerValueConverters(
        config.getDecimalMode(), config.getTemporalPrecisionMode(), config.binaryHandlingMode());
  }

  public static ValueConverterProvider oracleTypes(String... settings) {
    OracleConnectorConfig config = new OracleConnectorConfig(settings(settings));
    return new OracleValueConverters(
        config,
        new OracleConnection(config, false) {
          @Override
          public CharacterSet getDatabaseCharacterSet() {
            return CharacterSet.make(CharacterSet.AL32UTF8_CHARSET);
          }

          @Override
          public CharacterSet getNationalCharacterSet() {
            return CharacterSet.make(CharacterSet.AL16UTF16_CHARSET);
          }
        });
  }

  /**
   * What a connector sends for the value that its driver gives, with the column's type propagated.
   */
  public static SchemaAndValue sent(
      ValueConverterProvider types,
      String type,
      int jdbcType,
      int length,
      Integer scale,
      Object value) {
    Column column =
        Column.editor()
            .name("c")
            .type(type)
            .jdbcType(jdbcType)
            .length(length)
            .scale(scale)
            .optional(true)
            .create();
    SchemaBuilder schema = types.schemaBuilder(column).optional();
    new PropagateSourceMetadataToSchemaParameter().alterFieldSchema(column, schema);
    Field field = new Field("c", 0, schema.build());
    return new SchemaAndValue(field.schema(), types.converter(column, field).convert(value));
  }
}
