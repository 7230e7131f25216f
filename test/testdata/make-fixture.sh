#!/bin/bash
# Usage: make-fixture.sh BINARY [PORT]
#
# Has a playshard binary write the data directories of three nodes, and a backup, into format-N beside this
# script. upgrade_test.go opens every such directory and expects what is written here. A directory is made once, by the
# release that brings its format, and is never made again.
set -euo pipefail
playshard=$(realpath "$1") fixtures=$(realpath "$(dirname "$0")") port=${2:-7400} work=$(mktemp -d)
cd "$work"
export PLAYSHARD_DIR=cluster

start() {
	: >dev.log
	"$playshard" dev --port "$port" --api-key fixture-admin-key >>dev.log &
	dev=$!
	until grep -q 'is ready' dev.log; do kill -0 $dev; sleep 0.1; done
}
stop() { kill $dev 2>/dev/null || true; wait; }
run() { "$playshard" "$@" >/dev/null; }
trap 'stop; rm -rf "$work"' EXIT

start
format=$(sed -n 's/.*"format": \([0-9]*\).*/\1/p' cluster/n1/identity.json)

run universe create 7 --users 30 --label "Second game" --partition-units 1234
run key create reader --universe 7 --permission memory-store.hash-map:read
for i in $(seq 12); do run hashmap set bags "player$i" "{\"coins\":$i}"; done
run hashmap set bags gone 0
run hashmap remove bags gone
run hashmap set trial k '"test"' --scope test
run hashmap set bags ana '[7]' --universe 7
run sortedmap set zoo cat 1 --sort-key -2.5
run sortedmap set zoo dog 2 --sort-key text
run sortedmap set zoo eel 3
run queue add jobs '"later"'
run queue add jobs '"sooner"' --priority 2

if ((format >= 2)); then
	run universe set 7 --lifetime-users 40
	for i in $(seq 12); do run datastore set players "player$i" "{\"level\":$i}"; done
	run datastore set players gone 0
	run datastore remove players gone
	for bytes in 1000 100000; do # One for each compression.
		printf "%0${bytes}d" 0 | run datastore set players "zeros$bytes" - --string --user-id 7 --metadata '{"v":1}'
	done
	run datastore ordered set wins ana 5
	run datastore set old k 1
	run datastore delete old
fi

# Enough overwrites to make one group take a snapshot, in a universe that is then deleted. The restart
# drops the log files that they filled.
run universe create 9 --limits off
run load hot-partition --universe 9 --keys 1 --value-bytes 32000 --calls 1100 --concurrency 4
run universe delete 9
stop
start
run hashmap set bags last true

out=$fixtures/format-$format
mkdir "$out"
run backup "$out/cluster.backup"
stop
cd cluster
zip -q -9 -r -X "$out/nodes.zip" n1 n2 n3 -x '*/members.json*' '*/node.lock' # The first holds this run's ports.
