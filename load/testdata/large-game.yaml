# A game of 50,000 players that uses every kind of structure, and fits its limits.
players: 50000
calls:
  - {name: heartbeat, method: hashmap.set, structure: "sessions-{shard}", shards: 2, key: "{player}", every: 30s, value_bytes: 200, ttl: 2m}
  - {name: view item, method: hashmap.get, structure: shop, key: "item-{key}", keys: 2000, skew: 0.8, per_minute: 1.2}
  - {name: buy item, method: hashmap.update, structure: shop, key: "item-{key}", keys: 2000, skew: 0.8, per_minute: 0.05}
  - {name: score, method: sortedmap.set, structure: "league-{shard}", shards: 4, key: "{player}", per_minute: 0.5, value_bytes: 40, ttl: 30m}
  - {name: top ten, method: sortedmap.range, structure: "league-{shard}", shards: 4, per: server, every: 30s}
  - {name: join match, method: queue.add, structure: lobby, per_minute: 0.1, ttl: 5m}
  - {name: form match, method: queue.read, structure: lobby, per: server, every: 1m}
  - {name: load save, method: datastore.get, structure: saves, key: "{player}", on: join, value_bytes: 1KB}
  - {name: store save, method: datastore.set, structure: saves, key: "{player}", on: leave, value_bytes: 1KB}
