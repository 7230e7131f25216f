# A stock of 20 goods that all players share, as one value. Each player polls it, and a purchase
# rewrites it. inventory-fixed.yaml is the fixed form.
players: 2500
calls:
  - {name: show stock, method: hashmap.get, structure: stock, key: all, every: 6s, value_bytes: 400}
  - {name: buy, method: hashmap.update, structure: stock, key: all, per_minute: 0.2, value_bytes: 400, ttl: 1d}
