package dev.pawl.plan;

import dev.pawl.model.TableName;
import dev.pawl.rule.Spellings;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The keys of one table whose stored values are needed, and the values whose spellings are. */
public record ValueRead(
    TableName table, List<@Nullable String[]> keys, List<Spellings.Value> spellings) {
  /** The answer, with a row for each key. */
  public record Result(List<@Nullable String[]> rows, Map<Spellings.Value, String> spellings) {}
}
