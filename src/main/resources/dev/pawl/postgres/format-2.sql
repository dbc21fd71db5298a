-- Takes format 1 to format 2. A new target runs both scripts. MetadataSchema then gives the
-- versions their new columns.

UPDATE pawl.format SET version = 2;

-- A task of format 1 reads `reached` in every transaction, so the new name keeps it from writing.
ALTER TABLE pawl.checkpoints RENAME reached TO reached_position;

-- Format 1 wrote a position as an int and three longs, and the versions keep those until their keys
-- change. `pawl.sortable` turns one into today's form, which Position.java describes.
CREATE FUNCTION pawl.sortable_part(part bytea) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN part < '\x00000000000000f0' THEN substr(part, 8)
  ELSE set_byte('\x00', 0, 239 + length(ltrim(part, '\x00'))) || ltrim(part, '\x00') END;

CREATE FUNCTION pawl.sortable(stored bytea) RETURNS bytea LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN stored >= '\x80' THEN stored WHEN ltrim(stored, '\x00') = '' THEN ''
  ELSE set_byte(substr(stored, 3, 2), 0, get_byte(stored, 2) | 128) || pawl.sortable_part(substr(stored, 5, 8))
    || pawl.sortable_part(substr(stored, 13, 8)) || pawl.sortable_part(substr(stored, 21, 8)) END;

ALTER SEQUENCE pawl.epochs MAXVALUE 32767;
UPDATE pawl.checkpoints SET reached_position = pawl.sortable(reached_position), held = NULL, origin = origin::bit(32)::integer;
UPDATE pawl.rejected SET position = pawl.sortable(position);
UPDATE pawl.parked SET position = pawl.sortable(position);
UPDATE pawl.snapshots SET position = pawl.sortable(position), next_change = pawl.sortable(next_change);

ALTER TABLE pawl.checkpoints
  ADD high_water text,
  ADD epoch_starts jsonb NOT NULL DEFAULT '[]',
  ADD trusted_until bigint NOT NULL DEFAULT 0,
  ADD complete_at bigint NOT NULL DEFAULT 0,
  ADD erased bigint[] NOT NULL DEFAULT '{}',
  ADD partitions integer NOT NULL DEFAULT 0; -- how many the topic had when this row was made

UPDATE pawl.checkpoints c SET
  complete_at = extract(epoch FROM coalesce(source_time, now())) * 1000,
  partitions = (SELECT count(*) FROM pawl.checkpoints WHERE (connector, topic) = (c.connector, c.topic)),
  epoch_starts = coalesce((
    SELECT jsonb_build_array(jsonb_build_object('epoch', epochs[n], 'step',
      jsonb_build_object('since', epochs[n - 1], 'allFrom', epochs[n - 1], 'certain', true)))
    FROM pawl.checkpoints, cardinality(epochs) AS n
    WHERE connector = c.connector AND n > 0 ORDER BY epochs[n] DESC, epochs[n - 1] DESC LIMIT 1), '[]');

-- `change_position` is that of the key change. For format 1, one that is no lower stands in.
ALTER TABLE pawl.parked ADD change_position bytea;
UPDATE pawl.parked SET change_position = (SELECT reached_position FROM pawl.checkpoints ORDER BY 1 DESC NULLS LAST LIMIT 1);

-- The time before which `pawl prune` has trimmed the table's history.
ALTER TABLE pawl.tables ADD history_cut timestamptz;

-- `pause` is null for a task that has stopped. Otherwise StopTable.Pause names it.
ALTER TABLE pawl.stops DROP source_time, ADD kafka_offset bigint, ADD step_back text, ADD pause text;

-- `waits` marks a row that a foreign key keeps out of its mirror, and that is still tried now and then.
-- `key` is the record's key as a JSON object of PostgreSQL's text, by which `pawl erase` finds it.
ALTER TABLE pawl.rejected
  ADD key text, ADD source_time bigint, ADD letter_due boolean NOT NULL DEFAULT false, ADD waits boolean NOT NULL DEFAULT false;
CREATE INDEX ON pawl.rejected (schema_name, table_name) WHERE waits;
CREATE INDEX ON pawl.rejected (connector) WHERE letter_due;

-- `last_read` is the latest source time of a read, `opened_at` is when the first marker was sent,
-- and `ended_on` is the origin of the partition that brought the table's end marker.
ALTER TABLE pawl.snapshots ADD last_read bigint, ADD opened_at bigint, ADD ended_on integer;

-- `source` numbers the source table among those of its target, and `log` names that table's log. A
-- table without a key counts from the snapshot that is its `baseline`. Its markers' source times
-- tell two snapshots apart that an idle source took at one position.
ALTER TABLE pawl.snapshots
  ADD source integer NOT NULL DEFAULT 0, ADD log text NOT NULL DEFAULT '',
  ADD baseline boolean NOT NULL DEFAULT false, ADD first_sent bigint, ADD opened_time bigint, ADD ended_time bigint,
  DROP CONSTRAINT snapshots_pkey, ADD PRIMARY KEY (table_id, source, position);
UPDATE pawl.snapshots SET log = coalesce(state->'feed'->>0, '') FROM pawl.tables WHERE id = table_id;

-- The mirrors that have rows waiting for a foreign key, and the order in which those rows came.
CREATE TABLE pawl.pending (table_id integer PRIMARY KEY);
CREATE SEQUENCE pawl.pending_seq;

-- What each connector reads, so that a command can tell whether it has caught up.
CREATE TABLE pawl.connectors (
  connector text PRIMARY KEY,
  topics_regex text NOT NULL,
  consumer_group text NOT NULL,
  naming text NOT NULL,
  seen_at timestamptz NOT NULL DEFAULT clock_timestamp() -- a running task renews it
);

-- A comparison raises `asked`. A task copies it to `answered` once the connector has read all that
-- Kafka had then, and renews `heard_at` until it has.
CREATE TABLE pawl.catch_ups (
  connector text PRIMARY KEY,
  asked bigint NOT NULL DEFAULT 1,
  answered bigint NOT NULL DEFAULT 0,
  heard_at timestamptz
);

-- The system identifier of the server that a connector's log was first found on.
CREATE TABLE pawl.source_servers (
  connector text NOT NULL,
  log text NOT NULL,
  system_id bigint NOT NULL,
  PRIMARY KEY (connector, log)
);

-- The server that a source with global transaction ids was last seen to be written on.
CREATE TABLE pawl.primaries (
  connector text NOT NULL,
  log text NOT NULL,
  server_id bigint NOT NULL,
  since bigint NOT NULL,
  PRIMARY KEY (connector, log)
);

-- Offsets that a checkpoint has passed without applying them, and that `pawl.rejected` cannot place.
CREATE TABLE pawl.unapplied (
  connector text NOT NULL,
  topic text NOT NULL,
  origin integer NOT NULL,
  from_offset bigint NOT NULL,
  to_offset bigint NOT NULL,
  key_hash bigint, -- null for any key
  read_position bytea, -- set for a known snapshot read
  unknown_above bytea, -- set if it may hold reads, of a snapshot above this position
  sent_before bigint NOT NULL,
  compared boolean NOT NULL DEFAULT false -- whether its table has equalled the source since
);
CREATE INDEX ON pawl.unapplied (topic, key_hash);

-- Null values that came before any record had shown their topic's table.
CREATE TABLE pawl.early_nulls (
  connector text NOT NULL,
  topic text NOT NULL,
  partition integer NOT NULL,
  kafka_offset bigint NOT NULL,
  sent_at bigint NOT NULL,
  key text NOT NULL,
  PRIMARY KEY (connector, topic, partition, kafka_offset)
);

-- What running tasks wait for. A task renews `seen_at`, so that a dead one's rows can be told.
CREATE TABLE pawl.waits (
  connector text NOT NULL,
  task integer NOT NULL,
  cause text NOT NULL,
  since timestamptz NOT NULL,
  seen_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- Why a table may differ from its source. Doubt.Evidence explains `position` and `sent_at`.
CREATE TABLE pawl.doubts (
  schema_name text NOT NULL,
  table_name text NOT NULL,
  reason text NOT NULL,
  message text NOT NULL,
  since timestamptz NOT NULL DEFAULT clock_timestamp(),
  position bytea NOT NULL DEFAULT '',
  sent_at bigint NOT NULL DEFAULT 0,
  proven integer[] NOT NULL DEFAULT '{}', -- the source tables that it is not about, by number
  PRIMARY KEY (schema_name, table_name, reason)
);

-- What becomes a doubt unless a record that is still on its way explains it. See Suspicion.java.
CREATE TABLE pawl.suspicions (
  table_id integer NOT NULL,
  reason text NOT NULL,
  key_hash bigint NOT NULL,
  topic text NOT NULL,
  partition integer NOT NULL,
  source integer NOT NULL,
  above bytea NOT NULL,
  position bytea NOT NULL,
  sent_at bigint NOT NULL,
  PRIMARY KEY (table_id, reason, key_hash)
);

-- The sum of the hashes of a snapshot's reads. Each partition has its own row, so no task waits
-- for another.
CREATE TABLE pawl.snapshot_sums (
  table_id integer NOT NULL,
  position bytea NOT NULL,
  origin integer NOT NULL,
  shape integer NOT NULL,
  reads bigint NOT NULL,
  hashes bigint NOT NULL,
  PRIMARY KEY (table_id, position, origin)
);

-- The latest read of an incremental snapshot that each partition has brought.
CREATE TABLE pawl.incremental_reads (
  table_id integer NOT NULL,
  origin integer NOT NULL,
  position bytea NOT NULL,
  PRIMARY KEY (table_id, origin)
);

-- The keys that the audit is to read again, each as a JSON object.
CREATE TABLE pawl.queued_keys (
  table_id integer NOT NULL,
  id bigint GENERATED ALWAYS AS IDENTITY,
  key text NOT NULL,
  PRIMARY KEY (table_id, id)
);

-- The reads that repairs wrote from, as Repair.java has them. A version names its own by the batch.
CREATE TABLE pawl.repairs (batch bigint PRIMARY KEY, table_id integer NOT NULL, position bytea NOT NULL, repair text NOT NULL);

-- When each table was last audited, and how many shapes it had had by then.
CREATE TABLE pawl.audits (table_id integer PRIMARY KEY, audited_at timestamptz NOT NULL, shapes integer NOT NULL);

-- `_pawl_synced_at` and `pawl.watermark()`. Before a transaction takes its time, it leaves two
-- traces that others can see without its commit:
--   * An advisory lock whose key is the clock, which lasts until the commit.
--   * Its id in `xmax` of a slot, where a reader whose snapshot lacks that commit still finds it.
CREATE TABLE pawl.writers (slot integer PRIMARY KEY, since timestamptz NOT NULL DEFAULT now()) WITH (fillfactor = 30);
INSERT INTO pawl.writers SELECT generate_series(1, 500);

CREATE FUNCTION pawl.take_slot() RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
  micros bigint := extract(epoch FROM clock_timestamp()) * 1000000;
  taken integer;
  stamp timestamptz;
BEGIN
  PERFORM pg_advisory_xact_lock_shared((1287 << 20) + (micros >> 32)::integer, micros::bit(32)::integer);
  SELECT slot INTO taken FROM pawl.writers ORDER BY slot LIMIT 1 FOR UPDATE SKIP LOCKED;
  IF NOT FOUND THEN
    RAISE 'every slot of pawl.writers is taken' USING errcode = 'too_many_connections';
  END IF;
  UPDATE pawl.writers SET since = greatest(clock_timestamp(), since + interval '1 microsecond')
  WHERE slot = taken RETURNING since INTO stamp;
  PERFORM set_config('pawl.synced_at', to_json(stamp) #>> '{}', true);
  RETURN stamp;
END
$$;

-- A volatile default would slow COPY, and make ADD COLUMN rewrite its table. These two are stable,
-- as the time is within a transaction, and the second is inlined.
CREATE FUNCTION pawl.begin_write() RETURNS timestamptz LANGUAGE plpgsql STABLE AS 'BEGIN RETURN pawl.take_slot(); END';
CREATE FUNCTION pawl.synced_at() RETURNS timestamptz LANGUAGE sql STABLE
RETURN coalesce(nullif(current_setting('pawl.synced_at', true), '')::timestamptz, pawl.begin_write());

-- The order of the three looks matters. A standby sees neither the primary's clock nor its locks.
-- A slot whose `xmax` is its `xmin` only shows the lock that its last writer took first.
CREATE FUNCTION pawl.watermark() RETURNS timestamptz LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  mark timestamptz := CASE WHEN pg_is_in_recovery() THEN (SELECT max(since) FROM pawl.writers)
    ELSE clock_timestamp() - interval '1 microsecond' END;
  next_xid bigint := pg_snapshot_xmax(pg_current_snapshot())::text::bigint;
BEGIN
  mark := least(mark, (
    SELECT min('epoch'::timestamptz + (((classid::bigint & 1048575) << 32) + objid::bigint - 1) * interval '1 microsecond')
    FROM pg_locks
    WHERE locktype = 'advisory' AND objsubid = 2 AND classid::bigint >> 20 = 1287
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())));
  RETURN least(mark, (
    SELECT min(since) FROM pawl.writers
    WHERE CASE CASE WHEN xmax <> 0 AND xmax <> xmin THEN
        pg_xact_status((next_xid + (xmax::text::bigint - next_xid)::bit(32)::integer)::text::xid8) END
      WHEN 'committed' THEN true WHEN 'in progress' THEN pg_is_in_recovery() END));
END
$$;

GRANT EXECUTE ON FUNCTION pawl.sortable, pawl.sortable_part, pawl.take_slot, pawl.begin_write, pawl.synced_at, pawl.watermark TO PUBLIC;
GRANT USAGE ON SEQUENCE pawl.pending_seq TO PUBLIC;

-- Whoever could use Pawl's tables can use the new ones.
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    SELECT format('GRANT %s ON pawl.unapplied, pawl.early_nulls, pawl.waits, pawl.doubts, pawl.writers, pawl.pending, pawl.connectors,'
      || ' pawl.catch_ups, pawl.source_servers, pawl.suspicions, pawl.snapshot_sums, pawl.incremental_reads,'
      || ' pawl.queued_keys, pawl.repairs, pawl.audits TO %s', privilege_type,
      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = 'pawl.checkpoints'::regclass
  LOOP
    EXECUTE statement;
  END LOOP;
END
$$;
