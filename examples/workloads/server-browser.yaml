# Each server lists itself in a sorted map, and reads the list for its players. Both the number of
# readers and the length of the list grow with the game. server-browser-fixed.yaml is the fixed form.
players: 50000
calls:
  - {name: heartbeat, method: sortedmap.set, structure: servers, key: "{server}", per: server, every: 10s, value_bytes: 200, ttl: 30s}
  - {name: browse, method: sortedmap.range, structure: servers, count: 200, per: server, every: 30s}
