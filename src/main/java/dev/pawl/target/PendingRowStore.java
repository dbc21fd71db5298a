package dev.pawl.target;

import dev.pawl.model.Stop;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** The rows that a foreign key keeps out of their mirrors for now. A number names each of them. */
public interface PendingRowStore {
  /** Whether any waited when this connection last looked. It does no I/O. */
  boolean anyWaited();

  /** Whether some were not tried after this connection's last write. It does no I/O. */
  boolean anyUntried();

  /**
   * Writes all that can be written, and says what the rest wait for.
   *
   * @param alsoRejected whether to try those too that have been set aside
   */
  Optional<String> drain(boolean alsoRejected);

  /** The rows that no other waiting row can let in. */
  Set<Long> stuck();

  /**
   * Writes rows whatever they seem to wait for, and returns why the target refused some. Where bad
   * records are tolerated, those are set aside.
   */
  List<Stop> force(Set<Long> rows);
}
