# The traffic of server-browser.yaml, with one job that reads the list and publishes a summary,
# which costs a server one unit to get.
players: 50000
calls:
  - {name: heartbeat, method: sortedmap.set, structure: servers, key: "{server}", per: server, every: 10s, value_bytes: 200, ttl: 30s}
  - {name: read list, method: sortedmap.range, structure: servers, count: 200, per: game, every: 10s}
  - {name: publish list, method: hashmap.set, structure: browser, key: list, per: game, every: 10s, value_bytes: 8KB, ttl: 1m}
  - {name: browse, method: hashmap.get, structure: browser, key: list, per: server, every: 30s, value_bytes: 8KB}
