package dev.pawl.postgres.mirror;

/** What a batch does to the rows of one mirror. {@link MirrorOrder} says when. */
public interface MirrorChanges {
  /** Whether its deletes must follow every upsert, because other rows may still refer to them. */
  boolean deletesLast();

  void delete();

  void upsert();
}
