#!/bin/sh
# Usage: rollout.sh [KUBECTL FLAG]...
#
# Replaces the pods that predate the StatefulSet's last change. It deletes a pod only while every other
# pod is ready, and is safe to interrupt and run again.
set -eu
timeout_seconds=${ROLLOUT_TIMEOUT_SECONDS:-600} # For one pod.
set_fields='{.metadata.generation} {.status.observedGeneration} {.spec.replicas} {.status.updateRevision}'
# The last field is exactly "True" only for a pod that is ready and not being deleted.
pod_fields='{range .items[*]}{.metadata.name} {.metadata.labels.controller-revision-hash} {.status.conditions[?(@.type=="Ready")].status}{.metadata.deletionTimestamp}{"\n"}{end}'

deadline=$(($(date +%s) + timeout_seconds))
while :; do
	stateful_set=$(kubectl "$@" get statefulset playshard -o "jsonpath=$set_fields")
	pods=$(kubectl "$@" get pods -l app.kubernetes.io/name=playshard -o "jsonpath=$pod_fields")
	# Prints "done", the pod to delete, or nothing to wait.
	next=$(printf '%s\n' "$stateful_set" "$pods" | awk '
		NR == 1 { observed = $1 == $2; replicas = $3; revision = $4; next }
		$3 == "True" { ready_count++; if ($2 != revision) ready_outdated = $1; next }
		NF && $2 != revision { unready_outdated = $1 }
		END {
			if (!observed || NR - 1 != replicas) exit
			if (ready_count == replicas) print (ready_outdated ? ready_outdated : "done")
			else if (ready_count == replicas - 1) print unready_outdated
		}')
	if [ "$next" = done ]; then
		echo "Every pod is up to date and ready."
		exit 0
	elif [ -n "$next" ]; then
		kubectl "$@" delete pod "$next"
		deadline=$(($(date +%s) + timeout_seconds))
	elif [ "$(date +%s)" -ge "$deadline" ]; then
		printf 'No pod could be replaced for %s seconds. Name, revision and readiness:\n%s\n' "$timeout_seconds" "$pods" >&2
		exit 1
	else
		sleep 2
	fi
done
