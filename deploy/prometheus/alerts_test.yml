# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: one node of a healthy cluster restarts, and nothing fires
    interval: 1m
    input_series:
      - {series: 'up{job="playshard",instance="n1"}', values: 1x20}
      - {series: 'up{job="playshard",instance="n2"}', values: 1x10 0 1x8}
      - {series: 'playshard_ready{instance="n2"}', values: 1x10 stale 0 1x7}
      - {series: 'playshard_raft_is_leader{instance="n1",group="memory-0"}', values: 0x10 1x9}
      - {series: 'playshard_raft_is_leader{instance="n2",group="memory-0"}', values: 1x10 stale 0x8}
      - {series: 'playshard_raft_term{instance="n1",group="memory-0"}', values: 2x10 3x9}
      - {series: 'playshard_group_losses_total{instance="n2",group="memory-0"}', values: 1x10 stale 1x8}
      - {series: 'playshard_calls_total{status="Success"}', values: 0+1000x20}
      - {series: 'playshard_calls_total{status="InternalError"}', values: 0x10 500x9}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}
  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'up{job="playshard",instance="n1"}', values: 0x20}
      - {series: 'playshard_ready{instance="n1"}', values: 0x20}
      - {series: 'playshard_clock_offset_seconds{instance="n1"}', values: -6x20}
      - {series: 'playshard_raft_is_leader{group="memory-0"}', values: 0x20}
      - {series: 'playshard_raft_term{group="memory-0"}', values: 1+1x20}
      - {series: playshard_restore_unfinished, values: 1x20}
      - {series: 'playshard_group_refuses_writes{group="durable-0"}', values: 1x20}
      - {series: 'playshard_raft_follower_lag_entries{group="memory-0"}', values: 20000x20}
      - {series: 'playshard_group_losses_total{group="memory-0"}', values: 0 stale _x14 1x4}
      - {series: 'playshard_data_refusals_total{limit="node_full"}', values: 0+1x20}
      - {series: 'playshard_calls_total{status="InternalError"}', values: 0+1x20}
      - {series: 'playshard_data_calls_total{status="InternalError"}', values: 0+1x20}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PlayshardNodeDown"}', value: 1}
          - {labels: '{alertname="PlayshardAllNodesDown"}', value: 1}
          - {labels: '{alertname="PlayshardNodeNotReady"}', value: 1}
          - {labels: '{alertname="PlayshardClockSkewed"}', value: 1}
          - {labels: '{alertname="PlayshardGroupWithoutLeader"}', value: 1}
          - {labels: '{alertname="PlayshardGroupRefusesWrites"}', value: 1}
          - {labels: '{alertname="PlayshardFrequentElections"}', value: 1}
          - {labels: '{alertname="PlayshardFollowerBehind"}', value: 1}
          - {labels: '{alertname="PlayshardWritesMayBeLost"}', value: 1}
          - {labels: '{alertname="PlayshardRestoreUnfinished"}', value: 1}
          - {labels: '{alertname="PlayshardNodeFull"}', value: 1}
          - {labels: '{alertname="PlayshardInternalErrors"}', value: 1}
          - {labels: '{alertname="PlayshardDataStoreInternalErrors"}', value: 1}
  - name: nodes are found under another job name, among other targets
    interval: 1m
    input_series:
      - {series: 'up{job="pods",instance="n1"}', values: 1x100 0x19}
      - {series: 'playshard_ready{job="pods",instance="n1"}', values: 1x100 stale}
      - {series: 'up{job="pods",instance="n2"}', values: 1x10 0x109}
      - {series: 'playshard_ready{job="pods",instance="n2"}', values: 1x10 stale}
      - {series: 'up{job="pods",instance="n3",app_kubernetes_io_name="playshard"}', values: 0x120}
      - {series: 'up{job="pods",instance="other-up"}', values: 1x120}
      - {series: 'up{job="pods",instance="other-down"}', values: 0x120}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 95m
        exp_samples:
          - {labels: '{alertname="PlayshardNodeDown",instance="n2"}', value: 1}
          - {labels: '{alertname="PlayshardNodeDown",instance="n3"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 115m
        exp_samples:
          - {labels: '{alertname="PlayshardNodeDown"}', value: 3}
          - {labels: '{alertname="PlayshardAllNodesDown"}', value: 1}
