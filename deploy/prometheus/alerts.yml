# The health of a cluster. Alerts on one universe's quotas come from the nodes: see docs/dashboard.md.
groups:
  - name: playshard
    rules:
      # The nodes' targets, under any job name. A target that has served a node's metrics stays one for as long
      # as it is scraped. The last two terms find a node that has never answered.
      - record: playshard:up
        expr: >-
          up and on (job, instance) (playshard_ready or last_over_time(playshard:up[1h]))
          or up{job="playshard"} or up{app_kubernetes_io_name="playshard"}
      - alert: PlayshardNodeDown
        expr: playshard:up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down, or is still waiting for its cluster."
      - alert: PlayshardAllNodesDown
        expr: absent(playshard:up == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node answers.
      - alert: PlayshardNodeNotReady
        expr: playshard_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not caught up."
      - alert: PlayshardClockSkewed
        expr: abs(playshard_clock_offset_seconds) > 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is more than 5 s from the cluster time, so the node leads no group."
      - alert: PlayshardGroupWithoutLeader
        expr: max by (group) (playshard_raft_is_leader) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} has no leader, so its calls fail."
      - alert: PlayshardGroupRefusesWrites
        expr: max by (group) (playshard_group_refuses_writes) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} refuses writes. `playshard status` gives the reason."
      - alert: PlayshardFrequentElections
        expr: max by (group) (changes(playshard_raft_term[15m])) > 8
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} keeps electing. Look at the network, and for a starved node."
      - alert: PlayshardFollowerBehind
        expr: max by (group) (playshard_raft_follower_lag_entries) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A follower of {{ $labels.group }} is far behind."
      - alert: PlayshardWritesMayBeLost
        # The count is the cluster's and survives restarts, which increase() would take for resets.
        expr: max by (group) (playshard_group_losses_total) > min by (group) (min_over_time(playshard_group_losses_total[1d]))
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} was re-formed in the last day, and may have lost acknowledged writes."
      - alert: PlayshardRestoreUnfinished
        expr: max(playshard_restore_unfinished) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A restore is unfinished, and its universes refuse calls. If it has stopped, run it again or abandon it.
      - alert: PlayshardNodeFull
        expr: sum(rate(playshard_refusals_total{limit="node_full"}[5m])) > 0 or sum(rate(playshard_data_refusals_total{limit="node_full"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A node is nearly out of memory or disk, and refuses new data.
      - alert: PlayshardInternalErrors
        expr: sum(rate(playshard_calls_total{status="InternalError"}[5m])) / sum(rate(playshard_calls_total[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of memory-store calls fail in the cluster.
      - alert: PlayshardDataStoreInternalErrors
        expr: sum(rate(playshard_data_calls_total{status="InternalError"}[5m])) / sum(rate(playshard_data_calls_total[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of data-store calls fail in the cluster.
