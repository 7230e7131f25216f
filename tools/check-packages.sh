#!/usr/bin/env bash
# Uses Playshard from outside the checkout: from an archive, from `go install`, and as a library.
# The last two get the commit at HEAD through git. PORT is the first of 30 free ports.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
module=github.com/playshard/playshard
commit=$(git -C "$repo" rev-parse HEAD)
port=${PORT:-9400}
work=$(mktemp -d)
dev=
stop_cluster() { if [ -n "$dev" ]; then kill "$dev" && wait "$dev"; fi && dev=; }
trap 'stop_cluster || true; rm -rf "$work"' EXIT
cd "$work"
unset "${!PLAYSHARD_@}"

expect_output() { # expect_output TEXT COMMAND...
	local output
	if ! output=$("${@:2}") || [[ $output != *"$1"* ]]; then
		printf '%s printed\n%s\nand not "%s"\n' "${*:2}" "$output" "$1" >&2
		exit 1
	fi
}

# run_smoke_test PROGRAM starts a cluster, makes some calls, and leaves the cluster running.
run_smoke_test() {
	"$1" version
	: >dev.log
	"$1" dev --fresh --port "$port" --api-key "$commit" >dev.log &
	dev=$!
	until grep -q 'ready in' dev.log; do kill -0 "$dev" && sleep 0.1 || exit 1; done
	"$1" hashmap set inventory ana 12
	expect_output 12 "$1" hashmap get inventory ana
	"$1" datastore set players ana 34
	expect_output 34 "$1" datastore get players ana
	expect_output 'partition requests' "$1" load hot-partition --duration 2s
	expect_output '<title>' curl -fsS --noproxy '*' "http://127.0.0.1:$((port + 1))/"
}

echo "== from an archive"
"$repo/tools/dist.sh" dist trial "$(go env GOHOSTOS)/$(go env GOHOSTARCH)"
tar -xzf dist/*.tar.gz
expect_output 'playshard trial,' playshard-trial-*/playshard version
expect_output __start_playshard cat playshard-trial-*/completions/playshard.bash
run_smoke_test playshard-trial-*/playshard
stop_cluster

echo "== from go install"
# A module cache of its own keeps this commit out of the user's, which still supplies the rest.
GOPROXY=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
export GOPROXY GOMODCACHE=$work/modules GOBIN=$work/bin GOPRIVATE=$module CGO_ENABLED=0 GOFLAGS='-modcacherw -trimpath'
export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$repo.insteadOf GIT_CONFIG_VALUE_0=https://$module
go install "$module/cmd/playshard@$commit"
run_smoke_test bin/playshard

echo "== the tutorial's program, in a module of its own"
mkdir game
cd game
# shellcheck disable=SC2016 # The backquotes are Markdown's.
sed -n '/^```go$/,/^```$/{/^```/!p;}' "$repo/docs/tutorial.md" | sed "s/:7400/:$port/" >main.go
go mod init example.com/game
go get "$module/client@$commit"
expect_output 'ana has 10 coins' env KEY="$commit" go run .
go list -deps . >imports
if grep -E 'hashicorp|pebble' imports; then
	echo "A program that uses the client compiles those packages." >&2
	exit 1
fi
echo "== all three work"
