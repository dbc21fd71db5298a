package dev.pawl.postgres.mirror;

/** How a waiting row has fared. Its `_pawl_trouble` has the code. */
enum Trouble {
  NONE(0),
  /** The mirror refused it when nothing seemed to stand in its way. */
  REFUSED(1),
  /** It is about to be tried a last time. */
  OVERDUE(2),
  /** It is a bad record that has been tolerated or skipped. */
  SET_ASIDE(3);

  final int code;

  Trouble(int code) {
    this.code = code;
  }
}
