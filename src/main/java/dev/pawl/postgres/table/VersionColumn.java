package dev.pawl.postgres.table;

import static java.util.Objects.requireNonNull;

import dev.pawl.catalog.Identifiers;
import dev.pawl.json.Json;
import dev.pawl.plan.KeyPlan;
import dev.pawl.rule.Version;
import dev.pawl.schema.TableSchema;
import dev.pawl.source.Position;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The columns that the versions have besides the source's. Each is named `_pawl_` and its name
 * here, and docs/relations.md explains them.
 *
 * <p>The widest come first, so that a row needs no padding. The usual value of a column is stored
 * as NULL, which takes no room. Format 1 made the integers as bigint, of which the low half counts.
 */
public enum VersionColumn {
  SYNCED_AT("timestamptz", " NOT NULL DEFAULT pawl.synced_at()", null),
  TIME("bigint", "", (table, step) -> step.version().time()),
  OFFSET("bigint", "", (table, step) -> step.version().offset()),
  REPAIR(
      "bigint", "", (table, step) -> step.version().repair() == 0 ? null : step.version().repair()),
  ORIGIN("integer", "", (table, step) -> step.version().origin()),
  TX("integer", "", (table, step) -> unlessZero(step.version().txId())),
  HASH("integer", "", (table, step) -> unlessZero(step.version().hash())),

  CUT("integer", "", (table, step) -> unlessZero(step.version().cutDigits())),
  NULLS("smallint", "", (table, step) -> unlessZero(step.version().loneNulls())),
  DELETED("boolean", " NOT NULL DEFAULT false", (table, step) -> !step.version().isLive()),
  SEEN("bytea", "", (table, step) -> step.version().highest().bytes()),
  MARK("bytea", "", (table, step) -> mark(step.version())),
  SOURCES("integer[]", "", (table, step) -> sourcesText(step.version().sources())),
  DISPLACED("text", "", (table, step) -> displacedJson(table, step.version().displaced()));

  /** {@link Version#highest} and {@link Version#lastStreamed} of {@code v}, as bytes that sort. */
  public static final String HIGHEST = "pawl.sortable(v._pawl_seen)";

  public static final String LAST_STREAMED = "pawl.sortable(coalesce(v._pawl_mark, v._pawl_seen))";

  /** {@link Position#isOffsetOnly} of {@code v}. */
  public static final String IS_OFFSET_ONLY = "substr(" + HIGHEST + ", 3, 2) = '\\x0000'";

  /** {@link Version#origin} of {@code v}. */
  public static final String ORIGIN_OF_V = "v._pawl_origin::bit(32)::integer";

  /** The columns that a statement supplies. The others take their defaults at every write. */
  public static final List<VersionColumn> SUPPLIED =
      Stream.of(values()).filter(column -> column.encoder != null).toList();

  @FunctionalInterface
  private interface Encoder {
    @Nullable Object encode(TableSchema table, KeyPlan.Step step);
  }

  private record DisplacedJson(Map<String, @Nullable String> row, Position seen) {}

  private final String type;
  private final String constraints;

  @SuppressWarnings("ImmutableEnumChecker") // The encoders have no state.
  private final @Nullable Encoder encoder;

  VersionColumn(String type, String constraints, @Nullable Encoder encoder) {
    this.type = type;
    this.constraints = constraints;
    this.encoder = encoder;
  }

  /** Its name in the rows that a statement reads from. */
  public String staged() {
    return name().toLowerCase(Locale.ROOT);
  }

  public String sql() {
    return "_pawl_" + staged();
  }

  public String type() {
    return type;
  }

  public String definition() {
    return sql() + " " + type + constraints;
  }

  public boolean isIn(Table table) {
    return table.versions != null && table.versions.typeOf(sql()) != null;
  }

  @Nullable Object encode(TableSchema table, KeyPlan.Step step) {
    return requireNonNull(encoder).encode(table, step);
  }

  /** Reads a version from a result that has the {@link #SUPPLIED} columns from {@code first} on. */
  static Version decode(
      ResultSet result, int first, TableSchema table, @Nullable String @Nullable [] row)
      throws SQLException {
    Position highest = Position.read(result.getBytes(SEEN.placeFrom(first)));
    byte[] mark = result.getBytes(MARK.placeFrom(first));
    return new Version(
        mark == null ? highest : Position.read(mark),
        (int) result.getLong(TX.placeFrom(first)),
        (int) result.getLong(HASH.placeFrom(first)),
        highest,
        result.getLong(TIME.placeFrom(first)),
        (int) result.getLong(ORIGIN.placeFrom(first)),
        result.getLong(OFFSET.placeFrom(first)),
        sources(result.getArray(SOURCES.placeFrom(first))),
        result.getInt(NULLS.placeFrom(first)),
        result.getInt(CUT.placeFrom(first)),
        result.getLong(REPAIR.placeFrom(first)),
        row,
        displaced(table, result.getString(DISPLACED.placeFrom(first))));
  }

  private int placeFrom(int first) {
    return first + SUPPLIED.indexOf(this);
  }

  public static @Nullable String sourcesText(List<Integer> sources) {
    return sources.equals(Version.FIRST_SOURCE)
        ? null
        : "{" + Identifiers.join(sources, Object::toString) + "}";
  }

  private static List<Integer> sources(java.sql.@Nullable Array stored) throws SQLException {
    return stored == null ? Version.FIRST_SOURCE : List.of((Integer[]) stored.getArray());
  }

  private static @Nullable Integer unlessZero(int value) {
    return value == 0 ? null : value;
  }

  private static byte @Nullable [] mark(Version version) {
    return version.lastStreamed().equals(version.highest()) ? null : version.lastStreamed().bytes();
  }

  private static @Nullable String displacedJson(TableSchema table, List<Version.Displaced> rows) {
    return rows.isEmpty()
        ? null
        : Json.write(
            rows.stream()
                .map(row -> new DisplacedJson(table.byName(row.row()), row.highest()))
                .toList());
  }

  private static List<Version.Displaced> displaced(TableSchema table, @Nullable String json) {
    return json == null
        ? List.of()
        : Stream.of(Json.read(json, DisplacedJson[].class))
            .map(row -> new Version.Displaced(table.byPlace(row.row()), row.seen()))
            .toList();
  }
}
