# The traffic of save-cache.yaml, with the copies in a hash map, which is spread over all partitions.
players: 4000
calls:
  - {name: load save, method: datastore.get, structure: saves, key: "{player}", on: join, value_bytes: 800}
  - {name: store save, method: datastore.set, structure: saves, key: "{player}", on: leave, value_bytes: 800}
  - {name: refresh copy, method: hashmap.set, structure: save-cache, key: "{player}", every: 10s, value_bytes: 800, ttl: 2m}
  - {name: view profile, method: hashmap.get, structure: save-cache, key: "{player}", per_minute: 6, value_bytes: 800}
