# The traffic of leaderboard.yaml, split into eight leagues. A player sees their own league.
players: 1000
ramp: 30s
duration: 90s
calls:
  - name: submit score
    method: sortedmap.set
    structure: "league-{shard}"
    shards: 8
    key: "player-{player}"
    per_minute: 12
    value_bytes: 60
    ttl: 1h
  - name: show top 20
    method: sortedmap.range
    structure: "league-{shard}"
    shards: 8
    count: 20
    per_minute: 2
