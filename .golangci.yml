version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
  settings:
    depguard:
      rules:
        client:
          files: ["**/client/*.go", "**/proto/**", "!$test"]
          deny:
            - { pkg: github.com/playshard/playshard/node, desc: programs that use the client must not compile the server }
            - { pkg: github.com/playshard/playshard/router, desc: programs that use the client must not compile the server }
            - { pkg: github.com/playshard/playshard/cluster, desc: programs that use the client must not compile the server }
            - { pkg: github.com/hashicorp, desc: programs that use the client must not compile raft }
        game:
          files: ["**/examples/arena/*.go", "**/examples/arena/game/**"]
          deny:
            - { pkg: github.com/playshard/playshard/proto, desc: the game uses only the public client }
            - { pkg: github.com/playshard/playshard/node, desc: the game uses only the public client }
            - { pkg: github.com/playshard/playshard/router, desc: the game uses only the public client }
            - { pkg: github.com/playshard/playshard/cluster, desc: the game uses only the public client }
        luau:
          files: ["**/luau/*.go", "**/luau/internal/**", "!**/test/luau/*.go"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/luau$
            - github.com/playshard/playshard/luau/internal
          deny:
            - { pkg: github.com/playshard/playshard, desc: the interpreter knows nothing of Playshard or Roblox }
        node:
          files: ["**/node/**"]
          deny:
            - { pkg: github.com/playshard/playshard/router, desc: imports point from router to node }
            - { pkg: github.com/playshard/playshard/cluster, desc: imports point from cluster to node }
        router:
          files: ["**/router/**"]
          deny:
            - { pkg: github.com/playshard/playshard/cluster, desc: imports point from cluster to router }
        router-limit:
          files: ["**/router/limit/**", "!$test"]
          list-mode: lax
          deny: &router-order
            - { pkg: github.com/playshard/playshard/router, desc: "imports run grpcapi, opencloud, dashboard -> api -> dispatch -> admission -> routing -> limit" }
        router-routing:
          files: ["**/router/routing/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/router/limit
          deny: *router-order
        router-admission:
          files: ["**/router/admission/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/router/limit
            - github.com/playshard/playshard/router/routing
          deny: *router-order
        router-dispatch:
          files: ["**/router/dispatch/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/router/limit
            - github.com/playshard/playshard/router/routing
            - github.com/playshard/playshard/router/admission
          deny: *router-order
        router-messaging:
          files: ["**/router/messaging/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/router/limit
            - github.com/playshard/playshard/router/routing
          deny: *router-order
        router-api:
          files: ["**/router/api/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/router/limit
            - github.com/playshard/playshard/router/routing
            - github.com/playshard/playshard/router/admission
            - github.com/playshard/playshard/router/dispatch
            - github.com/playshard/playshard/router/messaging
          deny: *router-order
        router-interfaces:
          files: ["**/router/grpcapi/**", "**/router/opencloud/**", "**/router/dashboard/**", "**/router/usage/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/router/limit
            - github.com/playshard/playshard/router/routing
            - github.com/playshard/playshard/router/admission
            - github.com/playshard/playshard/router/dispatch
            - github.com/playshard/playshard/router/api
            - github.com/playshard/playshard/router/usage
          deny: *router-order
        cluster:
          files: ["**/cluster/**"]
          deny:
            - { pkg: github.com/playshard/playshard/client, desc: the client's tests import cluster }
        cluster-base:
          files: ["**/cluster/backup/**", "**/cluster/broker/**", "**/cluster/clocksync/**", "**/cluster/connlimit/**", "**/cluster/datadir/**", "**/cluster/dircache/**", "**/cluster/mover/**", "**/cluster/peerclient/**", "**/cluster/peertls/**", "**/cluster/settingerr/**", "!$test"]
          list-mode: lax
          deny: &cluster-order
            - { pkg: github.com/playshard/playshard/cluster, desc: "the package comment of cluster has the order of its imports" }
        cluster-network:
          files: ["**/cluster/listen/**", "**/cluster/membership/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/cluster/connlimit
            - github.com/playshard/playshard/cluster/peertls
            - github.com/playshard/playshard/cluster/settingerr
          deny: *cluster-order
        cluster-coordinator:
          files: ["**/cluster/coordinator/**", "**/cluster/adminkey/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/cluster/coordinator
            - github.com/playshard/playshard/cluster/mover
          deny: *cluster-order
        cluster-admin:
          files: ["**/cluster/admin/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/cluster/backup
            - github.com/playshard/playshard/cluster/coordinator/planner
            - github.com/playshard/playshard/cluster/coordinator/state
            - github.com/playshard/playshard/cluster/mover
          deny: *cluster-order
        cluster-bootstrap:
          files: ["**/cluster/bootstrap/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/cluster/coordinator
            - github.com/playshard/playshard/cluster/datadir
            - github.com/playshard/playshard/cluster/listen
            - github.com/playshard/playshard/cluster/membership
          deny: *cluster-order
        cluster-recovery:
          files: ["**/cluster/recovery/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/cluster/coordinator
            - github.com/playshard/playshard/cluster/dircache
          deny: *cluster-order
        cluster-reconciler:
          files: ["**/cluster/reconciler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/cluster/coordinator/planner
            - github.com/playshard/playshard/cluster/datadir
            - github.com/playshard/playshard/cluster/dircache
          deny: *cluster-order
        cluster-launcher:
          files: ["**/cluster/launcher/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/cluster/broker
            - github.com/playshard/playshard/cluster/coordinator
            - github.com/playshard/playshard/cluster/datadir
            - github.com/playshard/playshard/cluster/dircache
            - github.com/playshard/playshard/cluster/listen
            - github.com/playshard/playshard/cluster/mover
            - github.com/playshard/playshard/cluster/reconciler
          deny: *cluster-order
        cluster-monitoring:
          files: ["**/cluster/monitoring/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/playshard/playshard/cluster/dircache
            - github.com/playshard/playshard/cluster/reconciler
          deny: *cluster-order
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/playshard/playshard]
