#!/usr/bin/env bash
# Shows that the fault harness can fail: it must, with the version guard or the fence taken out.
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

# Takes a name, then files and the sed script for each in turn.
mutant() {
  local name=$1
  shift
  rm -rf "$copy/src"
  cp -R "$project"/{pom.xml,LICENSE,src,connector-config} "$copy"
  while [ $# -gt 0 ]; do
    local file=src/main/java/dev/pawl/$1
    sed "$2" "$project/$file" > "$copy/$file"
    if cmp -s "$project/$file" "$copy/$file"; then
      echo "$name: $1 no longer has the line to change"
      exit 1
    fi
    shift 2
  done
  (cd "$copy" && mvn -B verify -Dspotless.check.skip -Dtest=LayoutTest '-Dit.test=FaultsIT#inBatches' > log 2>&1) || true
  # A failure for any other reason would prove nothing.
  if ! grep -m1 -A1 -E 'violations after|each change once|(unseen_change_behind|target_ahead_of)_checkpoint' "$copy/log" | cut -c1-200; then
    echo "$name: the harness did not notice"
    grep -A5 -E 'Tests run|FAILURE' "$copy/log" | cut -c1-200
    exit 1
  fi
  echo "$name: caught"
}

mutant 'no version guard' core/Rule.java 's/return order > 0 &&/return/'

mutant 'no fence' \
  delivery/Ownership.java 's/Checkpoint checkpoint = stored.get(lane.partition);/Checkpoint checkpoint = lane.checkpoint;/' \
  delivery/Session.java 's/^    if (!ownership.verify(members/members.forEach(lane -> checkpoints.put(lane.partition, lane.checkpoint()));&/'
