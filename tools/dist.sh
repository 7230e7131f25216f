#!/usr/bin/env bash
# dist.sh DIR VERSION OS/ARCH... writes an archive for each platform, and their SHA256SUMS, to DIR.
set -euo pipefail
mkdir -p "$1"
out=$(cd "$1" && pwd) version=$2
shift 2
cd "$(dirname "$0")/.."
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
export CGO_ENABLED=0

build_binary() {
	go build -trimpath -ldflags "-s -w -X github.com/playshard/playshard/cmd/playshard/cli.version=$version" -o "$1/" ./cmd/playshard
}

# The licences of Go and of each module in the binary.
print_notices() {
	{
		echo "go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/playshard
	} | sort -u | while read -r module dir; do
		printf '\n======== %s\n\n' "$module"
		find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) -exec cat {} +
	done
	printf '\n======== uPlot\n\n'
	cat router/dashboard/web/uplot/LICENSE*
}

mkdir -p "$stage/common/completions"
# Only what git tracks, so that deploy/.env stays out.
git ls-files -z LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs deploy examples 'proto/playshard/*.proto' | tar -cf - --null -T - | tar -xf - -C "$stage/common"
build_binary "$stage/host"
for completion in bash:playshard.bash zsh:_playshard fish:playshard.fish powershell:playshard.ps1; do
	"$stage"/host/playshard* completion "${completion%:*}" >"$stage/common/completions/${completion#*:}"
done

archives=()
for platform in "$@"; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=playshard-$version-$GOOS-$GOARCH
	cp -R "$stage/common" "$stage/$name"
	build_binary "$stage/$name"
	print_notices >"$stage/$name/THIRD-PARTY-LICENSES"
	if [ "$GOOS" = windows ]; then
		archive=$name.zip
		(cd "$stage" && zip -qr "$archive" "$name")
	else
		archive=$name.tar.gz
		tar -czf "$stage/$archive" -C "$stage" "$name"
	fi
	mv "$stage/$archive" "$out/"
	archives+=("$archive")
done

cd "$out"
if command -v sha256sum >/dev/null; then sha256sum "${archives[@]}"; else shasum -a 256 "${archives[@]}"; fi | tee SHA256SUMS
