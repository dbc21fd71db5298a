package dev.pawl.stack;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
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
          .map(folder -> Wait.unchecked(() -> read(folder)))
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
    return spec.get("outcome").asText();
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

  public void assertEqualIn(Database target) {
    for (Map.Entry<String, JsonNode> table : spec.get("tables").properties()) {
      String columns =
          table
              .getValue()
              .get("columns")
              .propertyStream()
              .map(column -> quote(column.getKey()) + "::" + column.getValue().asText() + "::text")
              .collect(Collectors.joining(", "));
      String relation =
          Stream.of(table.getKey().split("\\.", 2))
              .map(Case::quote)
              .collect(Collectors.joining("."));
      List<List<String>> expected =
          table
              .getValue()
              .get("rows")
              .valueStream()
              .map(row -> row.valueStream().map(JsonNode::textValue).toList())
              .toList();
      assertThat(target.table("SELECT " + columns + " FROM " + relation))
          .as(name + " " + relation)
          .containsExactlyInAnyOrderElementsOf(expected);
    }
  }

  private static String quote(String name) {
    return '"' + name.replace("\"", "\"\"") + '"';
  }

  @Override
  public String toString() {
    return name;
  }
}
