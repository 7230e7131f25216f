TOOLS := $(CURDIR)/bin/tools
# The suites that need more than Go are behind these build tags.
TAGS := browser,realclients,faults
# The slowest packages come first, so that the others run beside them.
PACKAGES := ./test/... ./...
# The linter includes go vet.
TEST_FLAGS := -vet=off -timeout 20m

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
VERSION ?= $(shell git describe --tags --always --dirty)

# Property tests draw the same cases each time. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

.PHONY: build dev demo test race browser clients faults check-deploy dist packages soak measure bench lint generate verify clean

build: ## Build bin/playshard
	CGO_ENABLED=0 go build -o bin/ ./cmd/playshard

dev: build ## Start a 3-node cluster on this machine
	bin/playshard dev

demo: ## Start a cluster, three servers of the example game and some bots; pass flags in DEMO
	go build -o bin/ ./cmd/playshard ./examples/arena ./examples/arena/demo
	bin/demo $(DEMO)

# Most tests wait for a cluster, so more of them run at once than there are cores.
test: ## Run the tests; they need only Go
	go test $(TEST_FLAGS) -p 3 -parallel 3 $(PACKAGES)

race: ## Run the tests under the race detector, which needs a C compiler
	GORACE=atexit_sleep_ms=0 go test $(TEST_FLAGS) -race -short $(PACKAGES)

browser: ## Lint and drive the dashboard and the example game; needs Node.js and Chromium
	cd test/browser && npm ci --ignore-scripts --no-audit --no-fund
	test/browser/node_modules/.bin/biome ci --error-on-warnings
	go test -vet=off -tags browser -count=1 ./test/browser

clients: ## Lint and test the TypeScript client; run published Open Cloud clients, official Luau, Roblox libraries, the Node.js examples and the manual's commands; needs Node.js, bash and curl
	cd client/typescript && npm ci --ignore-scripts --no-audit --no-fund && npm run lint
	cd test/openblox && npm ci --ignore-scripts --no-audit --no-fund
	cd examples/node-grpc && npm ci --ignore-scripts --no-audit --no-fund
	cd test/luau && npm ci --ignore-scripts --no-audit --no-fund
	go test -vet=off -tags realclients -count=1 ./test/luau ./test/manual ./test/openblox

faults: ## Run each kind of fault once, most of them overlapping; needs Linux, root, /dev/net/tun, iproute2 and nftables
	go test -vet=off -tags faults -count=1 -timeout 20m -parallel 5 ./test/faults ./test/faults/fault

check-deploy: ## Check deploy/; needs Linux, root, iproute2, Compose, promtool and systemd
	PATH="$$PATH:$(TOOLS)" tools/check-deploy.sh
	go test -vet=off -tags faults -count=1 ./test/deploy/containers

dist: ## Write an archive for each of PLATFORMS, and their checksums, to dist/
	rm -rf dist
	tools/dist.sh dist $(VERSION) $(PLATFORMS)

packages: ## Run an archive, go install and a user's module, outside the checkout
	tools/check-packages.sh

soak: ## Run 500 faults, most of them overlapping
	go test -vet=off -tags faults ./test/faults -v -timeout 0 -run '^$$' -benchtime 1x -bench Soak -seed 0

measure: ## Time failovers, count elections in 10 minutes of load, and time growing and draining
	go test -vet=off -tags faults ./test/faults -v -timeout 0 -run '^$$' -benchtime 1x -bench 'Failover|Elections|GrowAndDrain' -seed 0

bench: ## Compare with Valkey and etcd; pass flags in BENCH
	go -C test/bench run . $(BENCH)

lint: ## Check formatting, types and style
	go -C tools/lint build -o $(TOOLS)/ tool
	go build ./...
	$(TOOLS)/golangci-lint run --build-tags $(TAGS)
	cd test/bench && $(TOOLS)/golangci-lint run

generate: ## Rebuild the code that comes from proto/, and docs/cli.md
	go -C tools/generate build -o $(TOOLS)/ tool
	@# The generator must be of the same release as the protobuf runtime, so it comes from the root module.
	go build -o $(TOOLS)/ google.golang.org/protobuf/cmd/protoc-gen-go
	cd proto && PATH="$(TOOLS):$$PATH" buf generate
	page=$$(go run ./cmd/playshard reference) && printf '%s\n' "$$page" >docs/cli.md

verify: generate ## Fail if generated code or go.mod is stale
	go mod tidy -diff
	go -C test/bench mod tidy -diff
	@stale=$$(git status --porcelain -- '*.pb.go' docs/cli.md); \
	if [ -n "$$stale" ]; then echo "Generated files are stale; commit the result of 'make generate':"; echo "$$stale"; exit 1; fi

clean:
	rm -rf bin dist
