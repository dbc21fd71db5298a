package dev.pawl.model;

import dev.pawl.source.Feed;
import dev.pawl.source.SourceTraits;

/**
 * The table that a change comes from, what its source guarantees, and the table that it goes to.
 */
public record ChangeSource(SourceTraits traits, Feed feed, TableName target) {}
