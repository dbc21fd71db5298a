package dev.pawl.core;

import org.jspecify.annotations.Nullable;

/** Pawl cannot be sure, so it writes nothing. The text never holds a row's values. */
public final class Stop extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The record at which Pawl stopped, with its target table if it has one. */
  public record Site(Partition partition, long offset, @Nullable TableName table) {}

  /** What could still let the record in without an operator. */
  public enum Awaits {
    NOTHING,
    ANOTHER_PARTITION,
    A_LOCK
  }

  private final Code code;
  private final String problem;
  private final String remedy;
  private final transient @Nullable Site site;
  private final Awaits awaits;
  private final transient @Nullable StepBack stepBack;

  public Stop(Code code, String problem, String remedy) {
    this(code, problem, remedy, null, Awaits.NOTHING, null);
  }

  private Stop(
      Code code,
      String problem,
      String remedy,
      @Nullable Site site,
      Awaits awaits,
      @Nullable StepBack stepBack) {
    this.code = code;
    this.problem = problem;
    this.remedy = remedy;
    this.site = site;
    this.awaits = awaits;
    this.stepBack = stepBack;
  }

  /** The same stop at a record, unless it names one already. */
  public Stop at(Site record) {
    return site != null ? this : new Stop(code, problem, remedy, record, awaits, stepBack);
  }

  public Stop at(Partition partition, long offset) {
    return at(new Site(partition, offset, null));
  }

  /** The same stop, marked as one that a record on another partition could still resolve. */
  public Stop unlessResolved() {
    return new Stop(code, problem, remedy, site, Awaits.ANOTHER_PARTITION, stepBack);
  }

  /** The same stop, marked as one that passes when another transaction lets go of a lock. */
  public Stop untilUnlocked() {
    return new Stop(code, problem, remedy, site, Awaits.A_LOCK, stepBack);
  }

  /** The same stop, with the change of log that `pawl accept` would accept. */
  public Stop showing(StepBack step) {
    return new Stop(code, problem, remedy, site, awaits, step);
  }

  public Awaits awaits() {
    return awaits;
  }

  public @Nullable StepBack stepBack() {
    return stepBack;
  }

  public String problem() {
    return problem;
  }

  public String remedy() {
    return remedy;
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
