package dev.pawl.value;

import static org.assertj.core.api.Assertions.assertThat;

import dev.pawl.stack.Docs;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TypeTableTest {
  @Test
  void theManualListsExactlyTheTypesOfTheCode() {
    Map<String, String> documented = new HashMap<>();
    Pattern.compile("(?m)^\\| ((?:`[\\w.]+`(?:, )?)+) \\| `([a-z ]+)` \\|")
        .matcher(Docs.text("docs/types.md"))
        .results()
        .forEach(
            row ->
                Stream.of(row.group(1).replace("`", "").split(", ", -1))
                    .forEach(name -> documented.put(name, row.group(2))));
    Map<String, String> coded = new HashMap<>();
    WireType.TABLE.forEach(
        (name, wire) ->
            coded.put(
                name.replace("io.debezium.", "").replace("org.apache.kafka.", ""), wire.type()));
    assertThat(documented).isEqualTo(coded);
  }
}
