# The traffic of inventory.yaml, with a counter for each good. A purchase is an increment, and a
# server reads all 20 counters for its players.
players: 2500
calls:
  - {name: show stock, method: hashmap.batch_get, structure: stock, key: "good-{key}", keys: 20, count: 20, per: server, every: 6s}
  - {name: buy, method: hashmap.increment, structure: stock, key: "good-{key}", keys: 20, per_minute: 0.2, ttl: 1d}
