# The traffic of auctions.yaml, with a sorted map for each of four categories. A page has 20 lots,
# and a server shows the same page to its players for 30 seconds.
players: 2000
calls:
  - {name: bid, method: sortedmap.update, structure: "lots-{shard}", shards: 4, key: "lot-{key}", keys: 400, per_minute: 0.5, value_bytes: 120, ttl: 1h}
  - {name: browse, method: sortedmap.range, structure: "lots-{shard}", shards: 4, count: 20, per_minute: 0.5, cache: 30s}
