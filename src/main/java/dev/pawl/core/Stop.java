package dev.pawl.core;

import org.jspecify.annotations.Nullable;

/** Pawl cannot be sure, so it writes nothing. The text never holds a row's values. */
public final class Stop extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The record at which Pawl stopped, with its source time and target table where it has them. */
  public record Site(Partition partition, long offset, long time, @Nullable TableName table) {}

  private final Code code;
  private final String problem;
  private final String remedy;
  private final transient @Nullable Site site;
  private final boolean mayResolve;

  public Stop(Code code, String problem, String remedy) {
    this(code, problem, remedy, null, false);
  }

  private Stop(Code code, String problem, String remedy, @Nullable Site site, boolean mayResolve) {
    this.code = code;
    this.problem = problem;
    this.remedy = remedy;
    this.site = site;
    this.mayResolve = mayResolve;
  }

  /** The same stop at a record, unless it names one already. */
  public Stop at(Site record) {
    return site != null ? this : new Stop(code, problem, remedy, record, mayResolve);
  }

  public Stop at(Partition partition, long offset) {
    return at(new Site(partition, offset, 0, null));
  }

  /** The same stop, marked as one that a record on another partition could still resolve. */
  public Stop unlessResolved() {
    return new Stop(code, problem, remedy, site, true);
  }

  public boolean mayResolve() {
    return mayResolve;
  }

  public Code code() {
    return code;
  }

  public @Nullable Site site() {
    return site;
  }

  @Override
  public String getMessage() {
    String where = site == null ? "" : " at " + site.partition() + " offset " + site.offset();
    return code + where + ": " + problem + ". Remedy: " + remedy + ".";
  }

  /** Connect prints this in a task's trace, where the code should come first. */
  @Override
  @SuppressWarnings("OverrideThrowableToString")
  public String toString() {
    return getMessage();
  }
}
