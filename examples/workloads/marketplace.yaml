# A game with sessions, matchmaking and a shop in which a few items are far more popular than the
# rest. It fits at 2,000 players, and the report says which limit comes first as it grows.
players: 2000
ramp: 20s
duration: 80s
calls:
  - name: session heartbeat
    method: hashmap.set
    structure: sessions
    key: "{player}"
    per_minute: 2
    value_bytes: 300
    ttl: 2m
  - name: view item
    method: hashmap.get
    structure: shop
    key: "item-{key}"
    keys: 500
    skew: 1.1
    per_minute: 10
    value_bytes: 200
  - name: buy item
    method: hashmap.update
    structure: shop
    key: "item-{key}"
    keys: 500
    skew: 1.1
    per_minute: 0.2
    value_bytes: 200
  - name: join match
    method: queue.add
    structure: matchmaking
    per_minute: 0.5
    ttl: 5m
  - name: form match
    method: queue.read
    structure: matchmaking
    count: 10
    per_minute: 0.1
