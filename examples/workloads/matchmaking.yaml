# Players wait in one queue, and each asks every 5 seconds how long it is.
# matchmaking-fixed.yaml is the fixed form.
players: 4000
calls:
  - {name: join queue, method: queue.add, structure: lobby, per_minute: 0.5, value_bytes: 80, ttl: 5m}
  - {name: show queue length, method: queue.size, structure: lobby, every: 5s}
  - {name: form match, method: queue.read, structure: lobby, count: 10, per: server, every: 5s}
