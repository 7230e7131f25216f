openapi: 3.0.3
info:
  title: Playshard REST API
  version: v2
  description: >-
    Roblox's Open Cloud APIs for memory stores, data stores and messaging, and a route of Playshard's own for player counts.
    rest.md, rest-data-stores.md and messaging.md give the limits, and the other spellings that the server accepts.
    Any other query parameter or body field is a 400.
servers:
  - url: http://127.0.0.1:7401
security:
  - apiKey: []

paths:
  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: listHashMapItems
      summary: List keys, in no particular order
      x-permission: "memory-store.hash-map:read"
      parameters:
        - { $ref: "#/components/parameters/maxPageSize" }
        - { $ref: "#/components/parameters/pageToken" }
      responses:
        "200": { $ref: "#/components/responses/KeyPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createHashMapItem
      summary: Create an item; 409 if it exists
      x-permission: "memory-store.hash-map:write"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/HashMapItem" }
      responses:
        "200": { $ref: "#/components/responses/MapItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:batchGet:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: batchGetHashMapItems
      summary: Get up to 200 items, leaving out absent ones
      x-permission: "memory-store.hash-map:read"
      requestBody: { $ref: "#/components/requestBodies/Keys" }
      responses:
        "200": { $ref: "#/components/responses/ItemPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items/{id}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/id" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: getHashMapItem
      summary: Get an item; 404 if it is absent
      x-permission: "memory-store.hash-map:read"
      responses:
        "200": { $ref: "#/components/responses/MapItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateHashMapItem
      summary: Update an item, keeping the fields left out
      x-permission: "memory-store.hash-map:write"
      parameters:
        - { $ref: "#/components/parameters/allowMissing" }
        - { $ref: "#/components/parameters/etag" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/HashMapItem" }
      responses:
        "200": { $ref: "#/components/responses/MapItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteHashMapItem
      summary: Delete an item; an absent one succeeds
      x-permission: "memory-store.hash-map:write"
      parameters:
        - { $ref: "#/components/parameters/etag" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/sorted-maps/{name}/items:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: listSortedMapItems
      summary: List items by sort key, then id
      x-permission: "memory-store.sorted-map:read"
      parameters:
        - { $ref: "#/components/parameters/maxPageSize" }
        - { $ref: "#/components/parameters/pageToken" }
        - { $ref: "#/components/parameters/orderBy" }
        - { $ref: "#/components/parameters/filter" }
      responses:
        "200": { $ref: "#/components/responses/ItemPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createSortedMapItem
      summary: Create an item; 409 if it exists
      x-permission: "memory-store.sorted-map:write"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/SortedMapItem" }
      responses:
        "200": { $ref: "#/components/responses/MapItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/sorted-maps/{name}/items/{id}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/id" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: getSortedMapItem
      summary: Get an item; 404 if it is absent
      x-permission: "memory-store.sorted-map:read"
      responses:
        "200": { $ref: "#/components/responses/MapItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateSortedMapItem
      summary: Update an item, keeping the fields left out
      x-permission: "memory-store.sorted-map:write"
      parameters:
        - { $ref: "#/components/parameters/allowMissing" }
        - { $ref: "#/components/parameters/etag" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/SortedMapItem" }
      responses:
        "200": { $ref: "#/components/responses/MapItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteSortedMapItem
      summary: Delete an item; an absent one succeeds
      x-permission: "memory-store.sorted-map:write"
      parameters:
        - { $ref: "#/components/parameters/etag" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: createQueueItem
      summary: Add an item
      x-permission: "memory-store.queue:add"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/QueueItem" }
      responses:
        "200": { $ref: "#/components/responses/QueueItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:add:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: addQueueItem
      summary: Add an item, at the path that older clients use
      x-permission: "memory-store.queue:add"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/QueueItem" }
      responses:
        "200": { $ref: "#/components/responses/QueueItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:read:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: readQueueItems
      summary: Take visible items and hide them for a while; 404 if there are too few
      x-permission: "memory-store.queue:dequeue"
      parameters:
        - { $ref: "#/components/parameters/count" }
        - { $ref: "#/components/parameters/allOrNothing" }
        - { $ref: "#/components/parameters/invisibilityWindow" }
        - { $ref: "#/components/parameters/invisibilityTimeoutSeconds" }
        - { $ref: "#/components/parameters/waitTimeout" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Batch" }
        "204": { $ref: "#/components/responses/NothingToRead" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:discard:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: discardQueueItems
      summary: Delete the items of a read, if they are still hidden
      x-permission: "memory-store.queue:discard"
      parameters:
        - { $ref: "#/components/parameters/readId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Discard" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:watch:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: watchHashMap
      summary: Watch a hash map or one key; not portable to Roblox
      x-permission: "memory-store.hash-map:read"
      parameters:
        - { $ref: "#/components/parameters/watchedId" }
        - { $ref: "#/components/parameters/watchCursor" }
        - { $ref: "#/components/parameters/lastEventId" }
      responses:
        "200": { $ref: "#/components/responses/Events" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/sorted-maps/{name}/items:watch:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: watchSortedMap
      summary: Watch a sorted map or one key; not portable to Roblox
      x-permission: "memory-store.sorted-map:read"
      parameters:
        - { $ref: "#/components/parameters/watchedId" }
        - { $ref: "#/components/parameters/watchCursor" }
        - { $ref: "#/components/parameters/lastEventId" }
      responses:
        "200": { $ref: "#/components/responses/Events" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:watch:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: watchQueue
      summary: Watch a queue; not portable to Roblox
      x-permission: "memory-store.queue:dequeue"
      parameters:
        - { $ref: "#/components/parameters/watchCursor" }
        - { $ref: "#/components/parameters/lastEventId" }
      responses:
        "200": { $ref: "#/components/responses/Events" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:increment:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: incrementHashMapItem
      summary: Add to an item's value; not portable to Roblox
      x-permission: "memory-store.hash-map:write"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/keepDeadline" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/MapIncrement" }
      responses:
        "200": { $ref: "#/components/responses/MapItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:multiGet:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: multiGetHashMapItems
      summary: Get up to 200 keys, with a result for each; not portable to Roblox
      x-permission: "memory-store.hash-map:read"
      requestBody: { $ref: "#/components/requestBodies/Keys" }
      responses:
        "200": { $ref: "#/components/responses/KeyResults" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:multiSet:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: multiSetHashMapItems
      summary: Store up to 200 items, with a result for each; not portable to Roblox
      x-permission: "memory-store.hash-map:write"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/MapItems" }
      responses:
        "200": { $ref: "#/components/responses/KeyResults" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/sorted-maps/{name}/items:increment:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: incrementSortedMapItem
      summary: Add to an item's sort key; not portable to Roblox
      x-permission: "memory-store.sorted-map:write"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/keepDeadline" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/MapIncrement" }
      responses:
        "200": { $ref: "#/components/responses/MapItem" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/sorted-maps/{name}/items:multiGet:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: multiGetSortedMapItems
      summary: Get up to 200 keys, with a result for each; not portable to Roblox
      x-permission: "memory-store.sorted-map:read"
      requestBody: { $ref: "#/components/requestBodies/Keys" }
      responses:
        "200": { $ref: "#/components/responses/KeyResults" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/sorted-maps/{name}/items:multiSet:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: multiSetSortedMapItems
      summary: Store up to 200 items, with a result for each; not portable to Roblox
      x-permission: "memory-store.sorted-map:write"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/MapItems" }
      responses:
        "200": { $ref: "#/components/responses/KeyResults" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/sorted-maps/{name}/items:rank:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: rankSortedMapItem
      summary: Get an item's rank and neighbours, or 404; not portable to Roblox
      x-permission: "memory-store.sorted-map:read"
      parameters:
        - { $ref: "#/components/parameters/rankedId" }
        - { $ref: "#/components/parameters/orderBy" }
        - { $ref: "#/components/parameters/before" }
        - { $ref: "#/components/parameters/after" }
        - { $ref: "#/components/parameters/numericSortKey" }
        - { $ref: "#/components/parameters/stringSortKey" }
      responses:
        "200": { $ref: "#/components/responses/Ranking" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:lock:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: acquireLock
      summary: Take a lock, or 409 if another has it; not portable to Roblox
      x-permission: "memory-store.hash-map:write"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/NewLock" }
      responses:
        "200": { $ref: "#/components/responses/Lock" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:renewLock:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: renewLock
      summary: Make a lock last for its ttl from now, or 409 if it is lost; not portable to Roblox
      x-permission: "memory-store.hash-map:write"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/HeldLock" }
      responses:
        "200": { $ref: "#/components/responses/Lock" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/hash-maps/{name}/items:unlock:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: releaseLock
      summary: Free a lock, or 409 if it is lost; not portable to Roblox
      x-permission: "memory-store.hash-map:write"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/HeldLock" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:cancel:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: cancelQueueItem
      summary: Remove one item by its id; not portable to Roblox
      x-permission: "memory-store.queue:discard"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Cancellation" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:extend:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: extendQueueRead
      summary: Hide a read's items for longer, or 404 if it hides none; not portable to Roblox
      x-permission: "memory-store.queue:dequeue"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Extend" }
      responses:
        "200": { $ref: "#/components/responses/Extension" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:abandon:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: abandonQueueRead
      summary: Undo the read that has an Idempotency-Key, or prevent it; not portable to Roblox
      x-permission: "memory-store.queue:dequeue"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Abandon" }
      responses:
        "200": { $ref: "#/components/responses/Empty" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/queues/{name}/items:size:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: getQueueSize
      summary: Count the items; not portable to Roblox
      x-permission: "memory-store.queue:dequeue"
      parameters:
        - { $ref: "#/components/parameters/excludeInvisible" }
      responses:
        "200": { $ref: "#/components/responses/Size" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/sorted-maps/{name}/items:size:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: getSortedMapSize
      summary: Count the items; not portable to Roblox
      x-permission: "memory-store.sorted-map:read"
      responses:
        "200": { $ref: "#/components/responses/Size" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store:flush:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: flushMemoryStore
      summary: Start to erase every structure in the scope
      x-permission: "memory-store:flush"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Operation" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/memory-store/operations/{id}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/id" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: getOperation
      summary: Poll a flush
      x-permission: "memory-store:flush"
      responses:
        "200": { $ref: "#/components/responses/Operation" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/game-servers/{id}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/id" }
    put:
      operationId: reportPlayers
      summary: Report a game server's player count (Playshard only)
      x-permission: "universe:report-players"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Players" }
      responses:
        "200": { $ref: "#/components/responses/PlayerReport" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}:publishMessage:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: publishMessage
      summary: Send a message to a topic's current subscribers
      x-permission: "universe-messaging-service:publish"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/TopicMessage" }
      responses:
        "200": { $ref: "#/components/responses/Published" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/MessagingError" }

  /messaging-service/v1/universes/{universe}/topics/{name}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    post:
      operationId: publishMessageV1
      summary: Send a message to a topic's current subscribers (v1)
      x-permission: "universe-messaging-service:publish"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Message" }
      responses:
        "200": { $ref: "#/components/responses/Published" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/MessagingError" }

  /cloud/v2/universes/{universe}/topics/{name}:subscribe:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/scope" }
    get:
      operationId: subscribeToTopic
      summary: Receive a topic's messages; not portable to Roblox
      x-permission: "universe-messaging-service:subscribe"
      responses:
        "200": { $ref: "#/components/responses/MessageEvents" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/MessagingError" }

  /cloud/v2/universes/{universe}/data-stores:
    parameters:
      - { $ref: "#/components/parameters/universe" }
    get:
      operationId: listDataStores
      summary: List standard stores by name
      x-permission: "universe-datastores.control:list"
      parameters:
        - { $ref: "#/components/parameters/dataPageSize" }
        - { $ref: "#/components/parameters/pageToken" }
        - { $ref: "#/components/parameters/prefixFilter" }
        - { $ref: "#/components/parameters/showDeleted" }
      responses:
        "200": { $ref: "#/components/responses/StorePage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
    delete:
      operationId: deleteDataStore
      summary: Refuse a store's entries now, and purge them in 30 days
      x-permission: "universe-datastores.control:delete"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Store" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}:undelete:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
    post:
      operationId: undeleteDataStore
      summary: Restore a deleted store
      x-permission: "universe-datastores.control:delete"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Store" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores:snapshot:
    parameters:
      - { $ref: "#/components/parameters/universe" }
    post:
      operationId: snapshotDataStores
      summary: Keep every entry's current version; acts once in a UTC day
      x-permission: "universe-datastores.control:snapshot"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Snapshot" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/entries:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
    get:
      operationId: listEntries
      summary: List the keys of all scopes
      x-permission: "universe-datastores.objects:list"
      parameters:
        - { $ref: "#/components/parameters/dataPageSize" }
        - { $ref: "#/components/parameters/pageToken" }
        - { $ref: "#/components/parameters/prefixFilter" }
        - { $ref: "#/components/parameters/showDeleted" }
      responses:
        "200": { $ref: "#/components/responses/EntryPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createEntry
      summary: Create an entry; 400 if it exists
      x-permission: "universe-datastores.objects:create"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Entry" }
      responses:
        "200": { $ref: "#/components/responses/Entry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/entries/{key}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/key" }
    get:
      operationId: getEntry
      summary: Get an entry; the key may end in @latest, @latest:TIME or @REVISION
      x-permission: "universe-datastores.objects:read"
      responses:
        "200": { $ref: "#/components/responses/Entry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateEntry
      summary: Replace an entry's value, users and attributes
      x-permission: "universe-datastores.objects:update"
      parameters:
        - { $ref: "#/components/parameters/allowMissing" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Entry" }
      responses:
        "200": { $ref: "#/components/responses/Entry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteEntry
      summary: Replace an entry with a tombstone; 404 if it is absent
      x-permission: "universe-datastores.objects:delete"
      parameters:
        - { $ref: "#/components/parameters/etag" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Deleted" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/entries/{key}:increment:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/key" }
    post:
      operationId: incrementEntry
      summary: Add to an integer; needs objects:create too
      x-permission: "universe-datastores.objects:update"
      parameters:
        - { $ref: "#/components/parameters/int64" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Increment" }
      responses:
        "200": { $ref: "#/components/responses/Entry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/entries/{key}:listRevisions:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/key" }
    get:
      operationId: listRevisions
      summary: List an entry's revisions, newest first
      x-permission: "universe-datastores.versions:list"
      parameters:
        - { $ref: "#/components/parameters/dataPageSize" }
        - { $ref: "#/components/parameters/pageToken" }
        - { $ref: "#/components/parameters/timeFilter" }
      responses:
        "200": { $ref: "#/components/responses/RevisionPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/entries/{key}:removeRevision:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/key" }
    post:
      operationId: removeRevision
      summary: Delete one revision permanently, or 404; not portable to Roblox
      x-permission: "universe-datastores.objects:delete"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Revision" }
      responses:
        "200": { $ref: "#/components/responses/Deleted" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/scopes/{scope}/entries:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
    get:
      operationId: listScopedEntries
      summary: List the keys of a scope, or of all scopes for -
      x-permission: "universe-datastores.objects:list"
      parameters:
        - { $ref: "#/components/parameters/dataPageSize" }
        - { $ref: "#/components/parameters/pageToken" }
        - { $ref: "#/components/parameters/prefixFilter" }
        - { $ref: "#/components/parameters/showDeleted" }
      responses:
        "200": { $ref: "#/components/responses/EntryPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createScopedEntry
      summary: Create an entry; 400 if it exists
      x-permission: "universe-datastores.objects:create"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Entry" }
      responses:
        "200": { $ref: "#/components/responses/Entry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/scopes/{scope}/entries/{key}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
      - { $ref: "#/components/parameters/key" }
    get:
      operationId: getScopedEntry
      summary: Get an entry; the key may end in @latest, @latest:TIME or @REVISION
      x-permission: "universe-datastores.objects:read"
      responses:
        "200": { $ref: "#/components/responses/Entry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateScopedEntry
      summary: Replace an entry's value, users and attributes
      x-permission: "universe-datastores.objects:update"
      parameters:
        - { $ref: "#/components/parameters/allowMissing" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Entry" }
      responses:
        "200": { $ref: "#/components/responses/Entry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteScopedEntry
      summary: Replace an entry with a tombstone; 404 if it is absent
      x-permission: "universe-datastores.objects:delete"
      parameters:
        - { $ref: "#/components/parameters/etag" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Deleted" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/scopes/{scope}/entries/{key}:increment:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
      - { $ref: "#/components/parameters/key" }
    post:
      operationId: incrementScopedEntry
      summary: Add to an integer; needs objects:create too
      x-permission: "universe-datastores.objects:update"
      parameters:
        - { $ref: "#/components/parameters/int64" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Increment" }
      responses:
        "200": { $ref: "#/components/responses/Entry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/scopes/{scope}/entries/{key}:listRevisions:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
      - { $ref: "#/components/parameters/key" }
    get:
      operationId: listScopedRevisions
      summary: List an entry's revisions, newest first
      x-permission: "universe-datastores.versions:list"
      parameters:
        - { $ref: "#/components/parameters/dataPageSize" }
        - { $ref: "#/components/parameters/pageToken" }
        - { $ref: "#/components/parameters/timeFilter" }
      responses:
        "200": { $ref: "#/components/responses/RevisionPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/data-stores/{name}/scopes/{scope}/entries/{key}:removeRevision:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
      - { $ref: "#/components/parameters/key" }
    post:
      operationId: removeScopedRevision
      summary: Delete one revision permanently, or 404; not portable to Roblox
      x-permission: "universe-datastores.objects:delete"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/Revision" }
      responses:
        "200": { $ref: "#/components/responses/Deleted" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/ordered-data-stores/{name}/scopes/{scope}/entries:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
    get:
      operationId: listOrderedEntries
      summary: List entries by value, then key
      x-permission: "universe.ordered-data-store.scope.entry:read"
      parameters:
        - { $ref: "#/components/parameters/int64" }
        - { $ref: "#/components/parameters/dataPageSize" }
        - { $ref: "#/components/parameters/pageToken" }
        - { $ref: "#/components/parameters/valueOrder" }
        - { $ref: "#/components/parameters/valueFilter" }
      responses:
        "200": { $ref: "#/components/responses/OrderedPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createOrderedEntry
      summary: Create an entry; 400 if it exists
      x-permission: "universe.ordered-data-store.scope.entry:write"
      parameters:
        - { $ref: "#/components/parameters/int64" }
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/OrderedEntry" }
      responses:
        "200": { $ref: "#/components/responses/OrderedEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/ordered-data-stores/{name}/scopes/{scope}/entries:batchGet:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
    post:
      operationId: batchGetOrderedEntries
      summary: Get up to 100 entries, leaving out absent ones; not portable to Roblox
      x-permission: "universe.ordered-data-store.scope.entry:read"
      parameters:
        - { $ref: "#/components/parameters/int64" }
      requestBody: { $ref: "#/components/requestBodies/Keys" }
      responses:
        "200": { $ref: "#/components/responses/OrderedPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/ordered-data-stores/{name}/scopes/{scope}/entries/{key}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
      - { $ref: "#/components/parameters/key" }
    get:
      operationId: getOrderedEntry
      summary: Get an entry
      x-permission: "universe.ordered-data-store.scope.entry:read"
      parameters:
        - { $ref: "#/components/parameters/int64" }
      responses:
        "200": { $ref: "#/components/responses/OrderedEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateOrderedEntry
      summary: Replace an entry's value
      x-permission: "universe.ordered-data-store.scope.entry:write"
      parameters:
        - { $ref: "#/components/parameters/int64" }
        - { $ref: "#/components/parameters/allowMissing" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/OrderedEntry" }
      responses:
        "200": { $ref: "#/components/responses/OrderedEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteOrderedEntry
      summary: Delete an entry for good; 404 if it is absent
      x-permission: "universe.ordered-data-store.scope.entry:write"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Deleted" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /cloud/v2/universes/{universe}/ordered-data-stores/{name}/scopes/{scope}/entries/{key}:increment:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
      - { $ref: "#/components/parameters/key" }
    post:
      operationId: incrementOrderedEntry
      summary: Add to an entry, which starts at 0
      x-permission: "universe.ordered-data-store.scope.entry:write"
      parameters:
        - { $ref: "#/components/parameters/int64" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/OrderedIncrement" }
      responses:
        "200": { $ref: "#/components/responses/OrderedEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /ordered-data-stores/v1/universes/{universe}/orderedDataStores/{name}/scopes/{scope}/entries:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
    get:
      operationId: listOrderedEntriesV1
      summary: List entries by value, then key
      x-permission: "universe.ordered-data-store.scope.entry:read"
      parameters:
        - { $ref: "#/components/parameters/pageSizeV1" }
        - { $ref: "#/components/parameters/pageTokenV1" }
        - { $ref: "#/components/parameters/orderV1" }
        - { $ref: "#/components/parameters/valueFilter" }
      responses:
        "200": { $ref: "#/components/responses/OrderedPageV1" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: createOrderedEntryV1
      summary: Create an entry; 400 if it exists
      x-permission: "universe.ordered-data-store.scope.entry:write"
      parameters:
        - { $ref: "#/components/parameters/newId" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/OrderedEntry" }
      responses:
        "200": { $ref: "#/components/responses/OrderedEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /ordered-data-stores/v1/universes/{universe}/orderedDataStores/{name}/scopes/{scope}/entries/{key}:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
      - { $ref: "#/components/parameters/key" }
    get:
      operationId: getOrderedEntryV1
      summary: Get an entry
      x-permission: "universe.ordered-data-store.scope.entry:read"
      responses:
        "200": { $ref: "#/components/responses/OrderedEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: updateOrderedEntryV1
      summary: Replace an entry's value
      x-permission: "universe.ordered-data-store.scope.entry:write"
      parameters:
        - { $ref: "#/components/parameters/allowMissingV1" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/OrderedEntry" }
      responses:
        "200": { $ref: "#/components/responses/OrderedEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteOrderedEntryV1
      summary: Delete an entry for good; 404 if it is absent
      x-permission: "universe.ordered-data-store.scope.entry:write"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/Deleted" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /ordered-data-stores/v1/universes/{universe}/orderedDataStores/{name}/scopes/{scope}/entries/{key}:increment:
    parameters:
      - { $ref: "#/components/parameters/universe" }
      - { $ref: "#/components/parameters/name" }
      - { $ref: "#/components/parameters/storeScope" }
      - { $ref: "#/components/parameters/key" }
    post:
      operationId: incrementOrderedEntryV1
      summary: Add to an entry, which starts at 0
      x-permission: "universe.ordered-data-store.scope.entry:write"
      parameters:
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/OrderedIncrement" }
      responses:
        "200": { $ref: "#/components/responses/OrderedEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /datastores/v1/universes/{universe}/standard-datastores:
    parameters:
      - { $ref: "#/components/parameters/universe" }
    get:
      operationId: listDataStoresV1
      summary: List standard stores by name
      x-permission: "universe-datastores.control:list"
      parameters:
        - { $ref: "#/components/parameters/prefix" }
        - { $ref: "#/components/parameters/limit" }
        - { $ref: "#/components/parameters/cursor" }
      responses:
        "200": { $ref: "#/components/responses/StorePageV1" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/ErrorV1" }

  /datastores/v1/universes/{universe}/standard-datastores/datastore/entries:
    parameters:
      - { $ref: "#/components/parameters/universe" }
    get:
      operationId: listKeysV1
      summary: List keys, removed ones included
      x-permission: "universe-datastores.objects:list"
      parameters:
        - { $ref: "#/components/parameters/datastoreName" }
        - { $ref: "#/components/parameters/scopeV1" }
        - { $ref: "#/components/parameters/allScopes" }
        - { $ref: "#/components/parameters/prefix" }
        - { $ref: "#/components/parameters/limit" }
        - { $ref: "#/components/parameters/cursor" }
      responses:
        "200": { $ref: "#/components/responses/KeyPageV1" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/ErrorV1" }

  /datastores/v1/universes/{universe}/standard-datastores/datastore/entries/entry:
    parameters:
      - { $ref: "#/components/parameters/universe" }
    get:
      operationId: getEntryV1
      summary: Get an entry
      x-permission: "universe-datastores.objects:read"
      parameters:
        - { $ref: "#/components/parameters/datastoreName" }
        - { $ref: "#/components/parameters/scopeV1" }
        - { $ref: "#/components/parameters/entryKey" }
      responses:
        "200": { $ref: "#/components/responses/BareEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/ErrorV1" }
    post:
      operationId: setEntryV1
      summary: Write an entry; a new one needs objects:create instead
      x-permission: "universe-datastores.objects:update"
      parameters:
        - { $ref: "#/components/parameters/datastoreName" }
        - { $ref: "#/components/parameters/scopeV1" }
        - { $ref: "#/components/parameters/entryKey" }
        - { $ref: "#/components/parameters/matchVersion" }
        - { $ref: "#/components/parameters/exclusiveCreate" }
        - { $ref: "#/components/parameters/userIds" }
        - { $ref: "#/components/parameters/attributes" }
        - { $ref: "#/components/parameters/checksum" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      requestBody: { $ref: "#/components/requestBodies/BareValue" }
      responses:
        "200": { $ref: "#/components/responses/Version" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        "412": { $ref: "#/components/responses/ConditionFailed" }
        default: { $ref: "#/components/responses/ErrorV1" }
    delete:
      operationId: deleteEntryV1
      summary: Replace an entry with a tombstone; 404 if it is absent
      x-permission: "universe-datastores.objects:delete"
      parameters:
        - { $ref: "#/components/parameters/datastoreName" }
        - { $ref: "#/components/parameters/scopeV1" }
        - { $ref: "#/components/parameters/entryKey" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "204": { $ref: "#/components/responses/Empty" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/ErrorV1" }

  /datastores/v1/universes/{universe}/standard-datastores/datastore/entries/entry/increment:
    parameters:
      - { $ref: "#/components/parameters/universe" }
    post:
      operationId: incrementEntryV1
      summary: Add to an integer; needs objects:create too
      x-permission: "universe-datastores.objects:update"
      parameters:
        - { $ref: "#/components/parameters/datastoreName" }
        - { $ref: "#/components/parameters/scopeV1" }
        - { $ref: "#/components/parameters/entryKey" }
        - { $ref: "#/components/parameters/incrementBy" }
        - { $ref: "#/components/parameters/userIds" }
        - { $ref: "#/components/parameters/attributes" }
        - { $ref: "#/components/parameters/idempotencyKey" }
      responses:
        "200": { $ref: "#/components/responses/BareEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/ErrorV1" }

  /datastores/v1/universes/{universe}/standard-datastores/datastore/entries/entry/versions:
    parameters:
      - { $ref: "#/components/parameters/universe" }
    get:
      operationId: listVersionsV1
      summary: List an entry's versions
      x-permission: "universe-datastores.versions:list"
      parameters:
        - { $ref: "#/components/parameters/datastoreName" }
        - { $ref: "#/components/parameters/scopeV1" }
        - { $ref: "#/components/parameters/entryKey" }
        - { $ref: "#/components/parameters/startTime" }
        - { $ref: "#/components/parameters/endTime" }
        - { $ref: "#/components/parameters/sortOrder" }
        - { $ref: "#/components/parameters/limit" }
        - { $ref: "#/components/parameters/cursor" }
      responses:
        "200": { $ref: "#/components/responses/VersionPage" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/ErrorV1" }

  /datastores/v1/universes/{universe}/standard-datastores/datastore/entries/entry/versions/version:
    parameters:
      - { $ref: "#/components/parameters/universe" }
    get:
      operationId: getVersionV1
      summary: Get a version; objects:read allows it too
      x-permission: "universe-datastores.versions:read"
      parameters:
        - { $ref: "#/components/parameters/datastoreName" }
        - { $ref: "#/components/parameters/scopeV1" }
        - { $ref: "#/components/parameters/entryKey" }
        - { $ref: "#/components/parameters/versionId" }
      responses:
        "200": { $ref: "#/components/responses/BareEntry" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/ErrorV1" }

  /dev/v1/clock:
    get:
      operationId: getDevClock
      summary: Read the cluster time (dev clusters only)
      x-permission: admin
      responses:
        "200": { $ref: "#/components/responses/DevClock" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /dev/v1/clock:advance:
    post:
      operationId: advanceDevClock
      summary: Move the cluster time forward (dev clusters only)
      x-permission: admin
      parameters:
        - { $ref: "#/components/parameters/devKey" }
      requestBody: { $ref: "#/components/requestBodies/ClockAdvance" }
      responses:
        "200": { $ref: "#/components/responses/DevClock" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /dev/v1/faults:
    get:
      operationId: listFaults
      summary: List the injected faults (dev clusters only)
      x-permission: admin
      responses:
        "200": { $ref: "#/components/responses/FaultList" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: addFault
      summary: Fail or delay matching calls (dev clusters only)
      x-permission: admin
      parameters:
        - { $ref: "#/components/parameters/devKey" }
      requestBody: { $ref: "#/components/requestBodies/Fault" }
      responses:
        "200": { $ref: "#/components/responses/Fault" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: clearFaults
      summary: Remove all faults (dev clusters only)
      x-permission: admin
      parameters:
        - { $ref: "#/components/parameters/devKey" }
      responses:
        "200": { $ref: "#/components/responses/ClearedFaults" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

  /dev/v1/faults/{id}:
    parameters:
      - { $ref: "#/components/parameters/id" }
    delete:
      operationId: clearFault
      summary: Remove one fault (dev clusters only)
      x-permission: admin
      parameters:
        - { $ref: "#/components/parameters/devKey" }
      responses:
        "200": { $ref: "#/components/responses/ClearedFaults" }
        "401": { $ref: "#/components/responses/InvalidKey" }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    apiKey: { type: apiKey, in: header, name: x-api-key }

  parameters:
    watchedId:
      name: id
      in: query
      description: Watch this item alone.
      schema: { type: string }
    watchCursor:
      name: cursor
      in: query
      description: Go on after the event that had this id. Last-Event-ID wins over it.
      schema: { type: string }
    lastEventId:
      name: Last-Event-ID
      in: header
      description: Go on after the event that had this id.
      schema: { type: string }
    universe: { name: universe, in: path, required: true, schema: { type: integer, format: int64, minimum: 1 } }
    name: { name: name, in: path, required: true, schema: { type: string } }
    id: { name: id, in: path, required: true, schema: { type: string } }
    scope: { name: scope, in: query, schema: { type: string, enum: [LIVE, TEST], default: LIVE } }
    newId: { name: id, in: query, required: true, schema: { type: string } }
    allowMissing:
      name: allowMissing
      in: query
      description: Create the item if it is absent.
      schema: { type: boolean, default: false }
    etag:
      name: etag
      in: query
      description: Fail with 409 unless the item has this etag. One in the body wins.
      schema: { type: string }
    maxPageSize:
      name: maxPageSize
      in: query
      description: Lowered to 100 for a sorted map and to 200 for a hash map. 0 means 1.
      schema: { type: integer, minimum: 0, default: 1 }
    pageToken:
      name: pageToken
      in: query
      description: The nextPageToken of a request with the same filter and order.
      schema: { type: string }
    orderBy:
      name: orderBy
      in: query
      description: Chooses the direction only.
      schema: { type: string, enum: [id, id asc, asc, sortKey, id desc, desc, value desc, sortKey desc] }
    filter:
      name: filter
      in: query
      description: Exclusive bounds, such as `sortKey > 7 && id > "ant" && sortKey < 80`.
      schema: { type: string }
    count:
      name: count
      in: query
      description: Lowered to 200. 0 means 1.
      schema: { type: integer, minimum: 0, default: 1 }
    allOrNothing:
      name: allOrNothing
      in: query
      description: Take nothing unless count items are visible.
      schema: { type: boolean, default: false }
    invisibilityWindow:
      name: invisibilityWindow
      in: query
      description: How long the items stay hidden. Above zero; 30s by default.
      schema: { $ref: "#/components/schemas/Duration" }
    invisibilityTimeoutSeconds:
      name: invisibilityTimeoutSeconds
      in: query
      description: Stands in for invisibilityWindow, and turns the 404 of an empty queue into 204.
      schema: { type: integer, minimum: 1 }
    waitTimeout:
      name: waitTimeout
      in: query
      description: How long to wait for items (Playshard only). By default a read answers at once.
      schema: { $ref: "#/components/schemas/Duration" }
    readId:
      name: readId
      in: query
      description: Stands in for the field of the body.
      schema: { type: string }
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: For 2 minutes, equal requests with this key apply once and get the same response, and a different request is a 400.
      schema: { type: string, minLength: 1, maxLength: 256 }
    excludeInvisible: { name: excludeInvisible, in: query, description: Leave out the items that reads are hiding., schema: { type: boolean } }
    devKey:
      name: Idempotency-Key
      in: header
      description: Equal requests with this key apply once, and a different request is a 400. The last 1,024 keys are kept.
      schema: { type: string, minLength: 1, maxLength: 256 }
    keepDeadline: { name: keepDeadline, in: query, description: Apply the ttl only if the key is new., schema: { type: boolean } }
    rankedId: { name: id, in: query, description: Required unless a sort key is given., schema: { type: string } }
    before: { name: before, in: query, description: Neighbours before the item; 199 with after., schema: { type: integer, minimum: 0 } }
    after: { name: after, in: query, description: Neighbours after the item., schema: { type: integer, minimum: 0 } }
    numericSortKey: { name: numericSortKey, in: query, description: Rank this position and return no items., schema: { type: number } }
    stringSortKey: { name: stringSortKey, in: query, description: Rank this position and return no items., schema: { type: string } }
    storeScope: { name: scope, in: path, required: true, schema: { type: string } }
    key:
      name: key
      in: path
      required: true
      description: All the rest of the path, so a slash need not be escaped.
      schema: { type: string }
    dataPageSize:
      name: maxPageSize
      in: query
      description: Lowered to 256 for a standard store's keys, and otherwise to 100. 0 means 10.
      schema: { type: integer, minimum: 0, default: 10 }
    int64:
      name: int64
      in: query
      description: Use all 64 bits and reject an overflow, instead of clamping to ±2^53 (Playshard only).
      schema: { type: boolean, default: false }
    showDeleted: { name: showDeleted, in: query, schema: { type: boolean, default: false } }
    prefixFilter:
      name: filter
      in: query
      description: Only `id.startsWith("abc")`.
      schema: { type: string }
    timeFilter:
      name: filter
      in: query
      description: Inclusive bounds, such as `revision_create_time >= 2027-01-05T10:00:00Z`, joined by &&.
      schema: { type: string }
    valueFilter:
      name: filter
      in: query
      description: Inclusive bounds, such as `entry >= 10 && entry <= 50`.
      schema: { type: string }
    valueOrder: { name: orderBy, in: query, schema: { type: string, enum: [value, value desc], default: value } }
    pageSizeV1: { name: max_page_size, in: query, schema: { type: integer, minimum: 0, default: 10 } }
    pageTokenV1: { name: page_token, in: query, schema: { type: string } }
    orderV1: { name: order_by, in: query, schema: { type: string, enum: [asc, desc], default: asc } }
    allowMissingV1: { name: allow_missing, in: query, schema: { type: boolean, default: false } }
    datastoreName: { name: datastoreName, in: query, required: true, schema: { type: string } }
    scopeV1: { name: scope, in: query, schema: { type: string, default: global } }
    entryKey: { name: entryKey, in: query, required: true, schema: { type: string } }
    allScopes:
      name: allScopes
      in: query
      description: Overrides scope. The prefix is then matched against scope/key.
      schema: { type: boolean, default: false }
    prefix: { name: prefix, in: query, schema: { type: string } }
    limit:
      name: limit
      in: query
      description: By default 1 store, or 16 keys or versions. Lowered to 100, 256 and 1,024.
      schema: { type: integer, minimum: 0 }
    cursor: { name: cursor, in: query, schema: { type: string } }
    matchVersion: { name: matchVersion, in: query, schema: { $ref: "#/components/schemas/VersionId" } }
    exclusiveCreate: { name: exclusiveCreate, in: query, schema: { type: boolean, default: false } }
    incrementBy: { name: incrementBy, in: query, schema: { type: integer, format: int64, default: 1 } }
    versionId: { name: versionId, in: query, required: true, schema: { $ref: "#/components/schemas/VersionId" } }
    startTime: { name: startTime, in: query, schema: { type: string, format: date-time } }
    endTime: { name: endTime, in: query, schema: { type: string, format: date-time } }
    sortOrder: { name: sortOrder, in: query, schema: { type: string, enum: [Ascending, Descending], default: Ascending } }
    userIds:
      name: roblox-entry-userids
      in: header
      description: A JSON array of up to 4 integers.
      schema: { type: string }
    attributes:
      name: roblox-entry-attributes
      in: header
      description: A JSON object.
      schema: { type: string }
    checksum:
      name: content-md5
      in: header
      description: The MD5 of the body, in base64.
      schema: { type: string }

  requestBodies:
    MapIncrement:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [amount]
            properties:
              amount: { type: number }
              ttl: { $ref: "#/components/schemas/Duration" }
              initialValue: { description: "Sorted maps only: the value of a new item. {} by default." }
    MapItems:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [items]
            properties:
              items:
                type: array
                minItems: 1
                maxItems: 200
                items:
                  type: object
                  required: [id, value]
                  properties:
                    id: { type: string }
                    value: { $ref: "#/components/schemas/Value" }
                    ttl: { $ref: "#/components/schemas/Duration" }
                    etag: { type: string }
                    exclusiveCreate: { type: boolean, description: The key fails if it exists. }
                    numericSortKey: { type: number, format: double, nullable: true }
                    stringSortKey: { type: string, nullable: true }
    NewLock:
      content:
        application/json:
          schema:
            type: object
            properties:
              owner: { type: string }
              ttl: { $ref: "#/components/schemas/Duration" }
    HeldLock:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [token]
            properties:
              token: { type: string }
              ttl: { $ref: "#/components/schemas/Duration" }
    Extend:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [readId]
            properties:
              readId: { type: string }
              invisibilityWindow: { $ref: "#/components/schemas/Duration" }
    Abandon:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [readKey]
            properties:
              readKey: { type: string, minLength: 1, description: The Idempotency-Key of the read. }
    Revision:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [revisionId]
            properties:
              revisionId: { $ref: "#/components/schemas/VersionId" }
    HashMapItem:
      required: true
      content:
        application/json:
          schema:
            type: object
            properties:
              value: { $ref: "#/components/schemas/Value" }
              ttl: { $ref: "#/components/schemas/Duration" }
              etag: { type: string, description: On update only. }
    SortedMapItem:
      required: true
      content:
        application/json:
          schema:
            type: object
            properties:
              value: { $ref: "#/components/schemas/Value" }
              ttl: { $ref: "#/components/schemas/Duration" }
              etag: { type: string, description: On update only. }
              numericSortKey: { type: number, format: double, nullable: true }
              stringSortKey: { type: string, nullable: true }
    Keys:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [keys]
            properties:
              keys: { type: array, minItems: 1, items: { type: string } }
    QueueItem:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [data]
            properties:
              data: { $ref: "#/components/schemas/Value" }
              ttl: { $ref: "#/components/schemas/Duration" }
              priority: { type: number, format: double, default: 0 }
    Discard:
      content:
        application/json:
          schema:
            type: object
            properties:
              readId: { type: string }
    TopicMessage:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [topic]
            properties:
              topic: { type: string, minLength: 1 }
              message: { type: string, description: Required unless data is given. }
              data: { description: "Any JSON but null, in place of message (Playshard only)." }
    Message:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [message]
            properties:
              message: { type: string }
    ClockAdvance:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [duration]
            properties:
              duration: { $ref: "#/components/schemas/Duration" }
    Fault:
      required: true
      content:
        application/json:
          schema:
            type: object
            description: A fault needs a failure, a latency or both. testing.md describes the fields.
            properties:
              failure: { $ref: "#/components/schemas/Failure" }
              latency: { $ref: "#/components/schemas/Duration" }
              method: { type: string, example: HashMapSet }
              structure: { type: string }
              skip: { type: integer, minimum: 0 }
              times: { type: integer, minimum: 1 }
              percent: { type: number, minimum: 0, exclusiveMinimum: true, maximum: 100 }
    Players:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [players]
            properties:
              players: { type: integer, format: int64, minimum: 0, description: Zero withdraws the server. }
              run: { type: string, description: New for each start of the game server. Required with the next two fields. }
              firstTimePlayers: { type: integer, format: int64, minimum: 0, description: The total of this run. Only an increase counts. }
              countedFirstTimePlayers: { type: integer, format: int64, minimum: 0, description: The highest that a response has given this run. }
    Entry:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [value]
            properties:
              value: { $ref: "#/components/schemas/DataValue" }
              users: { $ref: "#/components/schemas/Users" }
              attributes: { type: object }
              etag: { type: string, description: On update only. }
    Increment:
      content:
        application/json:
          schema:
            type: object
            properties:
              amount: { type: integer, format: int64, default: 1 }
              users: { $ref: "#/components/schemas/Users" }
              attributes: { type: object }
    OrderedEntry:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [value]
            properties:
              value: { type: number, description: Rounded to an integer. }
    OrderedIncrement:
      content:
        application/json:
          schema:
            type: object
            properties:
              amount: { type: integer, format: int64, default: 1 }
    BareValue:
      required: true
      content: { application/json: { schema: { $ref: "#/components/schemas/DataValue" } } }

  responses:
    Events:
      description: >-
        Server-sent events without end, as watch.md describes them: started, then set, removed and expired with
        an item, flushed and missed with {}, and last of all failure with an Error.
      content:
        text/event-stream: {}
    MessageEvents:
      description: >-
        Server-sent events without end, as messaging.md describes them: message with {"data", "sent"}, missed
        with {}, and last of all failure with an Error.
      content:
        text/event-stream: {}
    Empty:
      description: Done. There is no body and no content type.
      headers: &quota
        x-ratelimit-limit: { $ref: "#/components/headers/Limit" }
        x-ratelimit-remaining: { $ref: "#/components/headers/Remaining" }
        x-ratelimit-reset: { $ref: "#/components/headers/Reset" }
        retry-after: { $ref: "#/components/headers/RetryAfter" }
        x-playshard-units: { $ref: "#/components/headers/Units" }
    Published:
      description: The message was accepted. There is no body and no content type.
    MessagingError:
      description: The call failed. Only a 429 reports a limit, which is the one that rejected the message.
      headers:
        x-ratelimit-limit: { schema: { type: string } }
        x-ratelimit-remaining: { schema: { type: integer } }
        x-ratelimit-reset: { schema: { type: integer } }
        retry-after: { $ref: "#/components/headers/RetryAfter" }
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    Size:
      description: The number of items.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Size" } } }
    KeyResults:
      description: A result for each key, in order.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/KeyResults" } } }
    Ranking:
      description: The rank, from 1, and the item among its neighbours.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Ranking" } } }
    Lock:
      description: The lock is held.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Lock" } } }
    Cancellation:
      description: What became of the item.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Cancellation" } } }
    Extension:
      description: The items that the read still has.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Extension" } } }
    NothingToRead:
      description: Too few items are visible, and the request had invisibilityTimeoutSeconds.
      headers: *quota
    MapItem:
      description: The item.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/MapItem" } } }
    ItemPage:
      description: Complete items.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/ItemPage" } } }
    KeyPage:
      description: Keys without their values.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/KeyPage" } } }
    QueueItem:
      description: The item as added.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/QueueItem" } } }
    Batch:
      description: The items read, in each of the shapes that clients expect.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Batch" } } }
    Operation:
      description: The flush.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Operation" } } }
    DevClock:
      description: The cluster's clock.
      content: { application/json: { schema: { $ref: "#/components/schemas/DevClock" } } }
    Fault:
      description: The fault is set on every node.
      content: { application/json: { schema: { $ref: "#/components/schemas/Fault" } } }
    FaultList:
      description: The faults, oldest first.
      content: { application/json: { schema: { $ref: "#/components/schemas/FaultList" } } }
    ClearedFaults:
      description: The faults are removed from every node.
      content: { application/json: { schema: { $ref: "#/components/schemas/ClearedFaults" } } }
    PlayerReport:
      description: The report was taken.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/PlayerReport" } } }
    Error:
      description: The call failed.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    InvalidKey:
      description: The API key is missing, unknown, expired, revoked or used from a refused address.
      content: { application/json: { schema: { $ref: "#/components/schemas/GatewayError" } } }
    Store:
      description: The store.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Store" } } }
    StorePage:
      description: Stores.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/StorePage" } } }
    Snapshot:
      description: The latest snapshot.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Snapshot" } } }
    Entry:
      description: The entry.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Entry" } } }
    EntryPage:
      description: Keys without their values.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/EntryPage" } } }
    RevisionPage:
      description: Revisions without their values.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/RevisionPage" } } }
    Deleted:
      description: An empty object.
      headers: *quota
      content: { application/json: { schema: { type: object, maxProperties: 0 } } }
    OrderedEntry:
      description: The entry.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/OrderedEntry" } } }
    OrderedPage:
      description: Entries. The array is left out if it is empty.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/OrderedPage" } } }
    OrderedPageV1:
      description: Entries.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/OrderedPageV1" } } }
    StorePageV1:
      description: Stores.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/StorePageV1" } } }
    KeyPageV1:
      description: Keys.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/KeyPageV1" } } }
    Version:
      description: The version that was written.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/Version" } } }
    VersionPage:
      description: Versions.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/VersionPage" } } }
    BareEntry:
      description: The value, with the rest of the entry in headers.
      headers: &entry
        x-ratelimit-limit: { $ref: "#/components/headers/Limit" }
        x-ratelimit-remaining: { $ref: "#/components/headers/Remaining" }
        x-ratelimit-reset: { $ref: "#/components/headers/Reset" }
        roblox-entry-version: { schema: { $ref: "#/components/schemas/VersionId" } }
        roblox-entry-created-time: { schema: { $ref: "#/components/schemas/ExactTime" } }
        roblox-entry-version-created-time: { schema: { $ref: "#/components/schemas/ExactTime" } }
        last-modified: { description: "The version's time, as an HTTP date.", schema: { type: string } }
        roblox-entry-userids: { description: A JSON array., schema: { type: string } }
        roblox-entry-attributes: { description: A JSON object in ASCII., schema: { type: string } }
        content-md5: { schema: { type: string } }
      content: { application/json: { schema: { $ref: "#/components/schemas/DataValue" } } }
    ConditionFailed:
      description: The current entry; an ErrorV1 if there is none, or if it cannot be read.
      headers: *entry
      content: { application/json: { schema: { $ref: "#/components/schemas/DataValue" } } }
    ErrorV1:
      description: The call failed.
      headers: *quota
      content: { application/json: { schema: { $ref: "#/components/schemas/ErrorV1" } } }

  headers:
    Limit:
      description: The universe's request units a minute, or for a data store the route's budget.
      required: true
      schema: { type: string, pattern: '^\d+, \d+;w=60$' }
    Remaining:
      description: Units left, as last known to the node.
      required: true
      schema: { type: integer, minimum: 0 }
    Reset:
      description: Seconds until the window resets.
      required: true
      schema: { type: integer, minimum: 0 }
    Units:
      description: >-
        The request units that a call on a hash map, sorted map or queue cost, whether or not it succeeded (Playshard only).
        It is absent on other routes, on watches, and if the request was rejected before the call was made.
      schema: { type: integer, minimum: 0 }
    RetryAfter:
      description: On 429, seconds to wait.
      schema: { type: integer, minimum: 1 }

  schemas:
    Value:
      description: Any JSON but null.
    Duration: { type: string, pattern: '^\d+(\.\d{1,9})?s$', example: 90s }
    Time: { type: string, format: date-time, pattern: ':\d\d:\d\dZ$' }
    Path: { type: string, pattern: '^cloud/v2/universes/\d+/memory-store/[\w.~%/-]+$' }
    HexId: { type: string, pattern: '^[0-9a-f]{32}$' }
    PageToken: { type: string, pattern: '^[\w-]+$', description: Left out on the last page. }
    PageTokenV1: { type: string, pattern: '^[\w-]*$', description: Empty on the last page. }
    MapItem:
      type: object
      additionalProperties: false
      required: [path, id, value, etag, expireTime]
      properties:
        path: { $ref: "#/components/schemas/Path" }
        id: { type: string }
        value: { $ref: "#/components/schemas/Value" }
        etag: { type: string, pattern: '^[1-9]\d*$' }
        expireTime: { $ref: "#/components/schemas/Time" }
        numericSortKey: { type: number, format: double }
        stringSortKey: { type: string }
    Key:
      type: object
      additionalProperties: false
      required: [path, id]
      properties:
        path: { $ref: "#/components/schemas/Path" }
        id: { type: string }
    ItemPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/MapItem" } }
        nextPageToken: { $ref: "#/components/schemas/PageToken" }
    KeyPage:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Key" } }
        nextPageToken: { $ref: "#/components/schemas/PageToken" }
    QueueItem:
      type: object
      additionalProperties: false
      required: [path, id, data, priority, expireTime]
      properties:
        path: { $ref: "#/components/schemas/Path" }
        id: { $ref: "#/components/schemas/HexId" }
        data: { $ref: "#/components/schemas/Value" }
        priority: { type: number, format: double }
        expireTime: { $ref: "#/components/schemas/Time" }
    Batch:
      type: object
      additionalProperties: false
      required: [id, readId, queueItems, items, data]
      properties:
        id: { $ref: "#/components/schemas/HexId" }
        readId: { $ref: "#/components/schemas/HexId" }
        queueItems: { type: array, minItems: 1, items: { $ref: "#/components/schemas/QueueItem" } }
        items: { type: array, minItems: 1, items: { $ref: "#/components/schemas/QueueItem" } }
        data: { type: array, minItems: 1, items: { $ref: "#/components/schemas/Value" } }
    Operation:
      type: object
      additionalProperties: false
      required: [path]
      properties:
        path: { $ref: "#/components/schemas/Path" }
        done: { type: boolean, description: The flush itself leaves it out while it is false. }
        response: { type: object, required: ["@type"], properties: { "@type": { type: string } } }
    DevClock:
      type: object
      additionalProperties: false
      required: [now, offset]
      properties:
        now: { type: string, format: date-time }
        offset: { $ref: "#/components/schemas/Duration" }
    Failure: { type: string, enum: [throttled, unavailable, unknown-applied, unknown-not-applied] }
    Fault:
      type: object
      additionalProperties: false
      required: [id, injected]
      properties:
        id: { type: integer }
        failure: { $ref: "#/components/schemas/Failure" }
        latency: { $ref: "#/components/schemas/Duration" }
        method: { type: string }
        structure: { type: string }
        skip: { type: integer }
        times: { type: integer }
        percent: { type: number }
        injected: { type: integer, description: How many calls the fault has affected. }
    FaultList:
      type: object
      additionalProperties: false
      required: [faults]
      properties:
        faults: { type: array, items: { $ref: "#/components/schemas/Fault" } }
    ClearedFaults:
      type: object
      additionalProperties: false
      required: [cleared]
      properties:
        cleared: { type: integer }
    PlayerReport:
      type: object
      additionalProperties: false
      required: [users, lapsesAfter]
      properties:
        users: { type: integer, format: int64, description: The universe's concurrent users. }
        lapsesAfter: { $ref: "#/components/schemas/Duration" }
        countedFirstTimePlayers: { type: integer, format: int64, description: Left out if it is zero. }
    Size:
      type: object
      additionalProperties: false
      required: [size]
      properties:
        size: { type: integer, minimum: 0 }
    Error:
      type: object
      additionalProperties: false
      required: [code, error, message, details]
      properties:
        code: { $ref: "#/components/schemas/Code" }
        error: { $ref: "#/components/schemas/Code" }
        message: { type: string, minLength: 1 }
        details: { type: array, minItems: 1, items: { $ref: "#/components/schemas/Detail" } }
    Code:
      type: string
      enum: [INVALID_ARGUMENT, FAILED_PRECONDITION, PERMISSION_DENIED, NOT_FOUND, ALREADY_EXISTS, ABORTED, RESOURCE_EXHAUSTED, CANCELLED, INTERNAL, UNAVAILABLE]
    Detail:
      type: object
      additionalProperties: false
      required: [reason]
      properties:
        reason: { type: string, description: The engine's status., example: PartitionRequestsOverLimit }
        cause: { type: string, description: Tells apart failures that share a reason., example: KEY_WRITE_UNITS }
        limit: { type: integer, format: int64, description: The figure of the limit that refused the call. }
        partition: { type: integer }
        structure: { type: string }
        key: { type: string }
        outcomeUnknown: { type: boolean, description: The write may have been applied. }
    KeyResults:
      type: object
      additionalProperties: false
      required: [results]
      properties:
        results: { type: array, minItems: 1, items: { $ref: "#/components/schemas/KeyResult" } }
    KeyResult:
      type: object
      additionalProperties: false
      required: [id, found]
      properties:
        id: { type: string }
        found: { type: boolean, description: "The key is there, or was before a set." }
        item:
          description: A MapItem, which after a set has no value or sort key.
          type: object
          required: [path, id, etag, expireTime]
        error: { $ref: "#/components/schemas/Error" }
        retryAfterMs: { type: integer, description: Set if a request limit refused the key. }
    Ranking:
      type: object
      additionalProperties: false
      required: [rank, size, items]
      properties:
        rank: { type: integer, minimum: 1 }
        size: { type: integer }
        firstRank: { type: integer, minimum: 1, description: The rank of the first of the items. }
        items: { type: array, items: { $ref: "#/components/schemas/MapItem" } }
    Lock:
      type: object
      additionalProperties: false
      required: [path, id, token, owner, expireTime]
      properties:
        path: { $ref: "#/components/schemas/Path" }
        id: { type: string }
        token: { type: string, pattern: '^[1-9]\d*$', description: Above that of every earlier holder. It may be above 2^53. }
        owner: { type: string }
        expireTime: { $ref: "#/components/schemas/ExactTime" }
    Cancellation:
      type: object
      additionalProperties: false
      required: [removed, wasHidden]
      properties:
        removed: { type: boolean }
        wasHidden: { type: boolean, description: "A read was hiding the item, so that reader has it." }
    Extension:
      type: object
      additionalProperties: false
      required: [visibleTime, ids]
      properties:
        visibleTime: { $ref: "#/components/schemas/ExactTime" }
        ids: { type: array, minItems: 1, items: { $ref: "#/components/schemas/HexId" } }
    GatewayError:
      type: object
      additionalProperties: false
      required: [errors]
      properties:
        errors:
          type: array
          items: { type: object, required: [code, message], properties: { code: { type: integer }, message: { type: string } } }
    DataValue: { description: Any JSON., nullable: true }
    DataPath: { type: string, pattern: '^universes/\d+/', description: Relative to the API's root. }
    ExactTime: { type: string, format: date-time, pattern: ':\d\d:\d\d(\.\d{3})?Z$' }
    VersionId: { type: string, pattern: '^[0-9A-F]{16}\.[0-9A-F]{10}\.[0-9A-F]{16}\.01$' }
    State: { type: string, enum: [ACTIVE, DELETED] }
    Users: { type: array, items: { type: string, pattern: '^users/-?\d+$' } }
    Store:
      type: object
      additionalProperties: false
      required: [path, id, createTime, state]
      properties:
        path: { $ref: "#/components/schemas/DataPath" }
        id: { type: string }
        createTime: { $ref: "#/components/schemas/ExactTime" }
        state: { $ref: "#/components/schemas/State" }
        expireTime: { $ref: "#/components/schemas/ExactTime" }
    StorePage:
      type: object
      additionalProperties: false
      required: [dataStores]
      properties:
        dataStores: { type: array, items: { $ref: "#/components/schemas/Store" } }
        nextPageToken: { $ref: "#/components/schemas/PageToken" }
    Snapshot:
      type: object
      additionalProperties: false
      required: [newSnapshotTaken, latestSnapshotTime]
      properties:
        newSnapshotTaken: { type: boolean }
        latestSnapshotTime: { $ref: "#/components/schemas/ExactTime" }
    Entry:
      type: object
      additionalProperties: false
      required: [path, id, state, createTime, revisionCreateTime, revisionId, etag, value, users, attributes]
      properties:
        path: { $ref: "#/components/schemas/DataPath" }
        id: { type: string }
        state: { $ref: "#/components/schemas/State" }
        createTime: { $ref: "#/components/schemas/ExactTime" }
        revisionCreateTime: { $ref: "#/components/schemas/ExactTime" }
        revisionId: { $ref: "#/components/schemas/VersionId" }
        etag: { $ref: "#/components/schemas/VersionId" }
        value: { $ref: "#/components/schemas/DataValue" }
        users: { $ref: "#/components/schemas/Users" }
        attributes: { type: object }
    EntryName:
      type: object
      additionalProperties: false
      required: [path, id]
      properties:
        path: { $ref: "#/components/schemas/DataPath" }
        id: { type: string }
    EntryPage:
      type: object
      additionalProperties: false
      required: [dataStoreEntries]
      properties:
        dataStoreEntries: { type: array, items: { $ref: "#/components/schemas/EntryName" } }
        nextPageToken: { $ref: "#/components/schemas/PageToken" }
    Revision:
      type: object
      additionalProperties: false
      required: [path, id, state, createTime, revisionCreateTime, revisionId, etag]
      properties:
        path: { $ref: "#/components/schemas/DataPath" }
        id: { type: string }
        state: { $ref: "#/components/schemas/State" }
        createTime: { $ref: "#/components/schemas/ExactTime" }
        revisionCreateTime: { $ref: "#/components/schemas/ExactTime" }
        revisionId: { $ref: "#/components/schemas/VersionId" }
        etag: { $ref: "#/components/schemas/VersionId" }
    RevisionPage:
      type: object
      additionalProperties: false
      required: [dataStoreEntries]
      properties:
        dataStoreEntries: { type: array, items: { $ref: "#/components/schemas/Revision" } }
        nextPageToken: { $ref: "#/components/schemas/PageToken" }
    OrderedEntry:
      type: object
      additionalProperties: false
      required: [path, id, value]
      properties:
        path: { $ref: "#/components/schemas/DataPath" }
        id: { type: string }
        value: { type: integer, description: Within ±2^53 in v2 without int64. }
    OrderedPage:
      type: object
      additionalProperties: false
      properties:
        orderedDataStoreEntries: { type: array, minItems: 1, items: { $ref: "#/components/schemas/OrderedEntry" } }
        nextPageToken: { $ref: "#/components/schemas/PageToken" }
    OrderedPageV1:
      type: object
      additionalProperties: false
      required: [entries, nextPageToken]
      properties:
        entries: { type: array, items: { $ref: "#/components/schemas/OrderedEntry" } }
        nextPageToken: { $ref: "#/components/schemas/PageTokenV1" }
    StoreV1:
      type: object
      additionalProperties: false
      required: [name, createdTime]
      properties:
        name: { type: string }
        createdTime: { $ref: "#/components/schemas/ExactTime" }
    StorePageV1:
      type: object
      additionalProperties: false
      required: [datastores, nextPageCursor]
      properties:
        datastores: { type: array, items: { $ref: "#/components/schemas/StoreV1" } }
        nextPageCursor: { $ref: "#/components/schemas/PageTokenV1" }
    KeyV1:
      type: object
      additionalProperties: false
      required: [scope, key]
      properties:
        scope: { type: string }
        key: { type: string }
    KeyPageV1:
      type: object
      additionalProperties: false
      required: [keys, nextPageCursor]
      properties:
        keys: { type: array, items: { $ref: "#/components/schemas/KeyV1" } }
        nextPageCursor: { $ref: "#/components/schemas/PageTokenV1" }
    Version:
      type: object
      additionalProperties: false
      required: [version, deleted, contentLength, createdTime, objectCreatedTime]
      properties:
        version: { $ref: "#/components/schemas/VersionId" }
        deleted: { type: boolean }
        contentLength: { type: integer }
        createdTime: { $ref: "#/components/schemas/ExactTime" }
        objectCreatedTime: { $ref: "#/components/schemas/ExactTime" }
    VersionPage:
      type: object
      additionalProperties: false
      required: [versions, nextPageCursor]
      properties:
        versions: { type: array, items: { $ref: "#/components/schemas/Version" } }
        nextPageCursor: { $ref: "#/components/schemas/PageTokenV1" }
    ErrorV1:
      type: object
      additionalProperties: false
      required: [code, error, message, details, errorDetails]
      properties:
        code: { $ref: "#/components/schemas/Code" }
        error: { $ref: "#/components/schemas/Code" }
        message: { type: string, minLength: 1 }
        details: { type: array, minItems: 1, items: { $ref: "#/components/schemas/Detail" } }
        errorDetails: { type: array, minItems: 1, items: { $ref: "#/components/schemas/DetailV1" } }
    DetailV1:
      type: object
      additionalProperties: false
      required: [errorDetailType, datastoreErrorCode]
      properties:
        errorDetailType: { type: string, enum: [DatastoreErrorInfo] }
        datastoreErrorCode: { type: string, example: EntryNotFound }
