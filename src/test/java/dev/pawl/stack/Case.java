package dev.pawl.stack;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;

/** One folder of src/test/resources/cases. */
public record Case(String name, JsonNode spec, List<JsonNode> records) {
  public static List<Case> all() throws IOException {
    try (Stream<Path> folders = Files.list(Path.of("src", "test", "resources", "cases"))) {
      return folders
          .filter(Files::isDirectory)
          .sorted()
          .map(folder -> Unchecked.get(() -> read(folder)))
          .toList();
    }
  }

  private static Case read(Path folder) throws IOException {
    List<JsonNode> records = new ArrayList<>();
    for (String line : Files.readAllLines(folder.resolve("records.jsonl"))) {
      records.add(Worker.JSON.readTree(line));
    }
    return new Case(
        folder.getFileName().toString(),
        Worker.JSON.readTree(folder.resolve("case.json").toFile()),
        records);
  }

  public String outcome() {
    String outcome = spec.get("outcome").asText();
    assertThat(outcome).as("the outcome of " + name).matches("equal|limit|stops:\\w+");
    return outcome;
  }

  /** The reasons for which the stream puts some table in doubt. */
  public List<String> doubts() {
    return spec.path("doubts").valueStream().map(JsonNode::asText).toList();
  }

  public Map<String, String> settings() {
    return Connector.texts(spec.path("settings"));
  }

  public void prepare(Database target) {
    JsonNode sql = spec.path("target_sql");
    (sql.isArray() ? sql.valueStream() : Stream.of(sql))
        .map(JsonNode::asText)
        .filter(text -> !text.isEmpty())
        .forEach(target::run);
  }

  /** The records, with a prefix on each topic. */
  public List<ProducerRecord<byte[], byte[]>> under(String prefix) {
    List<ProducerRecord<byte[], byte[]>> out = new ArrayList<>();
    for (JsonNode line : records) {
      ProducerRecord<byte[], byte[]> record =
          new ProducerRecord<>(
              prefix + "." + line.get("topic").asText(),
              line.get("partition").asInt(),
              bytes(line.get("key")),
              bytes(line.get("value")));
      Connector.texts(line.path("headers"))
          .forEach((header, value) -> record.headers().add(header, value.getBytes(UTF_8)));
      out.add(record);
    }
    return out;
  }

  private static byte[] bytes(JsonNode json) {
    return json.isNull() ? null : json.toString().getBytes(UTF_8);
  }

  /** The target must have the source's rows or, for a limit, those that the wire has instead. */
  public void assertEqualIn(Database target) {
    assertThat(spec.get("tables")).as("the tables of " + name).isNotEmpty();
    for (Map.Entry<String, JsonNode> table : spec.get("tables").properties()) {
      String relation =
          Stream.of(table.getKey().split("\\.", 2))
              .map(Case::quote)
              .collect(Collectors.joining("."));
      Map<String, String> types = new LinkedHashMap<>();
      table
          .getValue()
          .get("columns")
          .properties()
          .forEach(column -> types.put(column.getKey(), column.getValue().asText()));
      String columns =
          types.keySet().stream()
              .map(column -> quote(column) + "::" + types.get(column) + "::text")
              .collect(Collectors.joining(", "));
      List<List<String>> expected =
          table
              .getValue()
              .get(outcome().equals("limit") ? "rows_on_the_wire" : "rows")
              .valueStream()
              .map(row -> row.valueStream().map(JsonNode::textValue).toList())
              .toList();
      assertThat(target.table("SELECT " + columns + " FROM " + relation))
          .as(name + " " + relation)
          .containsExactlyInAnyOrderElementsOf(expected);
      assertCastsHideNothing(
          target, relation, types, Connector.texts(table.getValue().path("target_types")));
    }
  }

  /**
   * Each column has the source's type, or the one that the case names, and keeps its values through
   * the cast.
   */
  private void assertCastsHideNothing(
      Database target,
      String relation,
      Map<String, String> sourceTypes,
      Map<String, String> targetTypes) {
    List<String> checks = new ArrayList<>();
    sourceTypes.forEach(
        (column, sourceType) -> {
          String type = targetTypes.getOrDefault(column, sourceType);
          String label = column.replace("'", "''");
          checks.add(
              "SELECT '%1$s has type ' || pg_typeof(%2$s) FROM %3$s WHERE pg_typeof(%2$s) <> '%4$s'::regtype"
                  .formatted(label, quote(column), relation, type));
          // A boolean has no digits to hide, and does not read a number's text. The cast to text
          // drops a char(n)'s padding, and format does not.
          if (!type.equals("boolean")) {
            checks.add(
                "SELECT '%1$s loses by the cast: ' || %2$s::text FROM %3$s WHERE %2$s IS NOT NULL AND NOT ROW(format('%%s', %2$s::%4$s)::%5$s)::record *= ROW(%2$s::%5$s)::record"
                    .formatted(label, quote(column), relation, sourceType, type));
          }
        });
    assertThat(target.rows(String.join(" UNION ", checks))).as(name + " " + relation).isEmpty();
  }

  private static String quote(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  @Override
  public String toString() {
    return name;
  }
}
