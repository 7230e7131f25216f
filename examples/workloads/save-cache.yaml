# Saves live in a data store, and a copy of each in one sorted map, where other servers read it.
# save-cache-fixed.yaml is the fixed form.
players: 4000
calls:
  - {name: load save, method: datastore.get, structure: saves, key: "{player}", on: join, value_bytes: 800}
  - {name: store save, method: datastore.set, structure: saves, key: "{player}", on: leave, value_bytes: 800}
  - {name: refresh copy, method: sortedmap.set, structure: save-cache, key: "{player}", every: 10s, value_bytes: 800, ttl: 2m}
  - {name: view profile, method: sortedmap.get, structure: save-cache, key: "{player}", per_minute: 6, value_bytes: 800}
