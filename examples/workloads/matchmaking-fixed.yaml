# The traffic of matchmaking.yaml, with a queue for each of two regions. A server asks for the
# length once for all of its players.
players: 4000
calls:
  - {name: join queue, method: queue.add, structure: "lobby-{shard}", shards: 2, per_minute: 0.5, value_bytes: 80, ttl: 5m}
  - {name: show queue length, method: queue.size, structure: "lobby-{shard}", shards: 2, per: server, every: 5s}
  - {name: form match, method: queue.read, structure: "lobby-{shard}", shards: 2, count: 10, per: server, every: 5s}
