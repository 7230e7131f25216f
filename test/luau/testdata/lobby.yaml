# The calls of examples/lobby that its break point depends on, and those of its matchmaking.
players: 5000
calls:
  - {name: heartbeat, method: sortedmap.set, structure: servers, key: "{server}", per: server, every: 30s, value_bytes: 14, ttl: 90s}
  - {name: browse, method: sortedmap.range, structure: servers, count: 5, every: 30s}
  - {name: enter queue, method: queue.add, structure: matchmaking, every: 10m, value_bytes: 7, ttl: 2m}
  - {name: form match, method: queue.read, structure: matchmaking, count: 8, per: server, every: 15s}
