package dev.pawl.target;

/** The database that one connector writes to. */
public interface Target {

  TargetConnection connect();

  /** Connects for a moment, only to leave a notice. */
  TargetConnection connectForNotices();
}
