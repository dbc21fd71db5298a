#!/usr/bin/env bash
# Shows that the simulation and the fault harness can fail: they must, with a safeguard taken out.
# An argument chooses the mutants whose names contain it.
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
only=${1:-}
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

# Takes a name, Maven's arguments, a pattern of the failure, then files and the sed script for each.
mutant() {
  local name=$1 arguments=$2 failure=$3
  shift 3
  [[ $name == *"$only"* ]] || return 0
  rm -rf "$copy/src"
  cp -R "$project"/{pom.xml,LICENSE,*.md,src,connector-config} "$copy"
  while [ $# -gt 0 ]; do
    local file=src/main/java/dev/pawl/$1
    sed "$2" "$project/$file" > "$copy/$file"
    if cmp -s "$project/$file" "$copy/$file"; then
      echo "$name: $1 no longer has the line to change"
      exit 1
    fi
    shift 2
  done
  # shellcheck disable=SC2086
  (cd "$copy" && mvn -B -Dspotless.check.skip $arguments > log 2>&1) || true
  # A failure for any other reason would prove nothing.
  if ! grep -m1 -B1 -A1 -E "$failure" "$copy/log" | cut -c1-250; then
    echo "$name: not noticed"
    grep -A5 -E 'Tests run|FAILURE|COMPILATION' "$copy/log" | cut -c1-200
    exit 1
  fi
  echo "$name: caught"
}

simulation='test -Dtest=SimulationTest -Dpawl.seeds=0-19'
every_accept_reorders='s/!source.traits().hasLogPositions() ||/starts.get(i).step() == null ||/'

mutant 'simulation, accept in a snapshot' \
  "$simulation -Dpawl.with=MYSQL,SNAPSHOTS,IDLE_ACCEPTS,RECONCILE -Dpawl.without=TRUNCATES,RESTORE,REPEATS,MORE_PARTITIONS" \
  'is gone, and the source has not deleted it' \
  checkpoint/PartitionEpochs.java "$every_accept_reorders" \
  postgres/PostgresSnapshotStore.java 's/snapshot.began() == 0 ? Long.MAX_VALUE/snapshot.began() >= 0 ? Long.MAX_VALUE/'

mutant 'simulation, accept around a truncate' \
  "$simulation -Dpawl.with=TRUNCATES,IDLE_ACCEPTS -Dpawl.without=SNAPSHOTS,RESTORE,REPEATS,MORE_PARTITIONS" \
  'is gone, and the source has not deleted it|after a truncate|the revision of|without a key in the end' \
  checkpoint/PartitionEpochs.java "$every_accept_reorders"

mutant 'simulation, a sweep that ignores foreign keys' \
  "$simulation -Dpawl.with=FOREIGN_KEY,SNAPSHOTS,LOST_SLOT,RECONCILE -Dpawl.without=WHOLE_TRANSACTIONS,REPLICA,TABLE_PAUSES,MORE_PARTITIONS,BAD_RECORDS,RESTORE,REPAIRS" \
  'PostgreSQL refused: SQLSTATE 23503' \
  postgres/PostgresSnapshotStore.java 's/MirrorOrder.childrenFirst/MirrorOrder.parentsFirst/; s/if (!e.isBetweenRows())/if (e.isLasting())/; s/!= Stop.Awaits.ANOTHER_PARTITION && !pauses/!= null/'

harness='verify -Dtest=PositionTest -Dit.groups=long -Dit.test=FaultsIT#inBatches'
violated='violations after|each change once|(unseen_change_behind|target_ahead_of)_checkpoint'

mutant 'harness, no version guard' "$harness" "$violated" \
  rule/OrderingRule.java 's/return (order > 0 /return (order > Integer.MIN_VALUE /'

mutant 'harness, no fence' "$harness" "$violated" \
  task/CheckpointOwnership.java 's/Checkpoint checkpoint = stored.get(partitionBuffer.partition());/Checkpoint checkpoint = stored.isEmpty() ? null : partitionBuffer.checkpoint();/' \
  task/WriterSession.java 's/^    if (!ownership.verify(members/members.forEach(lane -> checkpoints.put(lane.partition(), lane.checkpoint()));&/'
