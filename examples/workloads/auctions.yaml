# All lots are in one sorted map, and each player who browses reads a page of 50.
# auctions-fixed.yaml is the fixed form.
players: 2000
calls:
  - {name: bid, method: sortedmap.update, structure: lots, key: "lot-{key}", keys: 400, per_minute: 0.5, value_bytes: 120, ttl: 1h}
  - {name: browse, method: sortedmap.range, structure: lots, count: 50, per_minute: 0.5}
