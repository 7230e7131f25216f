# One global leaderboard. Each player costs it 12 + 2 x 20 = 52 units a minute, so its partition
# is full at 577 players, and bursts throttle it a little sooner.
# leaderboard-sharded.yaml is the fixed form.
players: 1000
ramp: 30s
duration: 90s
calls:
  - name: submit score
    method: sortedmap.set
    structure: leaderboard
    key: "player-{player}"
    per_minute: 12
    value_bytes: 60
    ttl: 1h
  - name: show top 20
    method: sortedmap.range
    structure: leaderboard
    count: 20
    per_minute: 2
