#!/usr/bin/env bash
# Validates each file in deploy/ with the program that reads it, where that needs no daemon.
set -euo pipefail
cd "$(dirname "$0")/../deploy"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
touch "$scratch/empty"

compose=(docker compose)
"${compose[@]}" version >/dev/null 2>&1 || compose=(docker-compose)
# check_compose VARIABLE=VALUE... reads both Compose files, with these secrets and no others.
check_compose() {
	env -u PLAYSHARD_SECRET -u GRAFANA_PASSWORD "$@" \
		"${compose[@]}" --env-file "$scratch/empty" -f compose.yaml -f compose.monitoring.yaml config --quiet
}
check_compose PLAYSHARD_SECRET=x GRAFANA_PASSWORD=x
for secret in PLAYSHARD_SECRET=x GRAFANA_PASSWORD=x; do
	if check_compose "$secret" 2>/dev/null; then
		echo "Compose accepts $secret alone, so the other secret has a default." >&2
		exit 1
	fi
done

promtool check config prometheus/prometheus.yml
promtool test rules prometheus/alerts_test.yml
# The dashboard's queries, wrapped as recording rules.
{
	echo 'groups: [{name: dashboard, rules: ['
	grep -oE '"expr": "([^"\\]|\\.)*"' grafana/playshard.json | awk '{gsub(/\$__rate_interval/, "1m"); print "  {record: q" NR ", " $0 "},"}'
	echo '  ]}]'
} >"$scratch/dashboard.yml"
promtool check rules "$scratch/dashboard.yml"

# systemd requires the program to exist, and only warns of a setting that it does not know.
sed 's|/usr/local/bin/playshard|/bin/true|' systemd/playshard.service >"$scratch/playshard.service"
systemd-analyze verify --recursive-errors=no "$scratch/playshard.service"
