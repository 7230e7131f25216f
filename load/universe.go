package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/load/simulator"
	"github.com/playshard/playshard/load/workload"
	"github.com/playshard/playshard/proto/partition"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

const (
	// templateUniverse is the one that a scratch universe copies.
	templateUniverse = 1
	// Scratch ids have 16 digits, and stay below 2^53 so that any reader of JSON keeps them whole.
	firstScratchID, scratchIDCount = 1e15, 8e15

	// In a real universe, items live this much longer than the run, which covers a slow preload.
	extraTTL       = 5 * time.Minute
	populationStep = 500 * time.Millisecond
)

// testUniverse is the universe of a run, and the design as fitted to it.
type testUniverse struct {
	cluster        cluster
	universe       *pb.Universe
	partitionCount int
	isScratch      bool
	// fixedUsers is set unless the quotas follow the players.
	fixedUsers *int64

	// running is what runs, and judged what the verdict is about. In a real universe, the names of the first's
	// structures have a prefix, and its items expire soon.
	running, judged game.Design
	prefix          string
	notes           []string
}

// newTestUniverse takes a real universe, or creates a scratch one. The caller must call deleteUniverse.
func newTestUniverse(ctx context.Context, c cluster, cfg *Config) (*testUniverse, error) {
	u := &testUniverse{cluster: c, isScratch: cfg.Universe == 0, running: cfg.Design, judged: cfg.Design}
	id := cfg.Universe
	if u.isScratch {
		id = templateUniverse
	}
	template, err := c.getUniverse(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("reading the limits of universe %d: %w", id, err)
	}
	if u.partitionCount, err = c.countPartitions(ctx); err != nil {
		return nil, err
	}
	users, w := template.Users+template.ReportedUsers, cfg.Workload
	if w != nil {
		if !w.SetsUsers {
			w = w.WithSameRate(int(max(1, users)))
		}
		w = w.WithPrefix("", getMaxTTL(template))
		u.running, u.judged = w.BuildDesign(cfg.MaxCalls), w.BuildDesign(0)
	}
	if players := int64(u.judged.Population.PeakPlayers()); u.isScratch && (w == nil || w.SetsUsers) {
		users = players
	} else if users != players {
		u.fixedUsers = &users
	}
	if u.isScratch {
		return u, u.createScratch(ctx, template, users, u.chooseScratchID(w))
	}
	u.universe = template
	u.isolateWorkload(w, cfg.MaxCalls)
	return u, nil
}

// isolateWorkload keeps the run apart from a real universe's data. Nothing is removed afterwards, because
// that would spend more of the game's quota: the items expire.
func (u *testUniverse) isolateWorkload(w *workload.Workload, maxCalls int64) {
	u.prefix = fmt.Sprintf("load-%08x-", rand.Uint32())
	ttl := min(w.Duration+extraTTL, getMaxTTL(u.universe))
	u.running = w.WithPrefix(u.prefix, ttl).BuildDesign(maxCalls)
	u.notes = append(u.notes, fmt.Sprintf(
		"The run shared universe %d's quotas. Its structures are named %s*, and their items expire within %s.", u.universe.Id, u.prefix, ttl))
	if w.IsDurable() {
		u.notes = append(u.notes, "Entries of data stores do not expire, and count as storage: remove the run's with `playshard datastore`.")
	}
}

func getMaxTTL(universe *pb.Universe) time.Duration {
	return time.Duration(universe.Limits().GetExpirationSeconds()) * time.Second
}

func (u *testUniverse) findPartition(universe int64, l game.Location) uint32 {
	if l.Kind == pb.Kind_DATA_STORE || l.Kind == pb.Kind_ORDERED_DATA_STORE {
		return partition.OfData(u.partitionCount, universe, l.Kind, l.Structure, pb.GlobalScope, l.Key)
	}
	return partition.Of(u.partitionCount, universe, pb.Scope_LIVE, l.Kind, l.Structure, l.Key)
}

// chooseScratchID returns a random id under which the workload's structures share as few partitions as a short
// search finds, so that the run agrees with the verdict, which takes them as apart. w may be nil.
func (u *testUniverse) chooseScratchID(w *workload.Workload) int64 {
	const maxCandidates = 10_000
	var locations []game.Location
	if w != nil {
		locations = w.ListFixedLocations(u.partitionCount)
	}
	bestID, bestCount := int64(0), -1
	for candidates := 0; candidates < maxCandidates && bestCount < len(locations); candidates++ {
		id, partitions := firstScratchID+rand.Int64N(scratchIDCount), map[uint32]bool{}
		for _, location := range locations {
			partitions[u.findPartition(id, location)] = true
		}
		if len(partitions) > bestCount {
			bestID, bestCount = id, len(partitions)
		}
	}
	return bestID
}

// createScratch makes the universe with its limits off, so that a preload counts in no window.
func (u *testUniverse) createScratch(ctx context.Context, template *pb.Universe, users, id int64) error {
	ctx = context.WithoutCancel(ctx) // Only a call that has ended tells whether there is a universe to delete.
	request := &pb.CreateUniverseRequest{
		Universe: id, Users: users, LimitsOff: true, Overrides: u.buildOverrides(template), LifetimeUsers: max(template.LifetimeUsers, users),
		Label: fmt.Sprintf("load %.80s, %s", strings.Map(replaceControl, u.running.Name), time.Now().UTC().Format("2006-01-02 15:04:05 MST")),
	}
	created, err := callControl(ctx, u.cluster, controlTimeout, pb.ControlClient.CreateUniverse, request)
	if err != nil {
		// An attempt whose response was lost may have made it.
		if created, _ = u.cluster.getUniverse(ctx, id); created.GetLabel() != request.Label {
			return fmt.Errorf("creating a scratch universe: %w", err)
		}
	}
	u.universe = created
	u.universe.LimitsOff, u.universe.Overrides = template.LimitsOff, template.Overrides
	return nil
}

// replaceControl replaces what a label may not hold, but a file's name may.
func replaceControl(r rune) rune {
	if unicode.IsControl(r) {
		return unicode.ReplacementChar
	}
	return r
}

func (u *testUniverse) buildOverrides(template *pb.Universe) *pb.Limits {
	overrides := &pb.Limits{}
	proto.Merge(overrides, template.Overrides)
	if u.hasStages() {
		// Memory follows the peak of the last days, so neither the first few players nor a decline lower it.
		overrides.MemoryQuotaBytes = new(template.Limits().QuotaFor(0, int64(u.running.Population.PeakPlayers())).MemoryBytes)
	}
	return overrides
}

func (u *testUniverse) hasStages() bool { return u.isScratch && len(u.running.Population.Stages) > 0 }

// enableLimits gives a scratch universe its limits, and the users that it has at the start.
func (u *testUniverse) enableLimits(ctx context.Context) error {
	if !u.isScratch {
		return nil
	}
	request := &pb.UpdateUniverseRequest{Universe: u.universe.Id, LimitsOff: &u.universe.LimitsOff}
	if u.hasStages() {
		request.Users = new(u.countUsersAt(0))
	}
	if _, err := callControl(ctx, u.cluster, controlTimeout, pb.ControlClient.UpdateUniverse, request); err != nil {
		return fmt.Errorf("setting the scratch universe's limits: %w", err)
	}
	return nil
}

// countUsersAt looks a step ahead, so that the quota never trails the players who call.
func (u *testUniverse) countUsersAt(elapsed time.Duration) int64 {
	population := u.running.Population
	return int64(max(population.PlayersAt(elapsed), population.PlayersAt(elapsed+populationStep)))
}

// followPopulation sets a scratch universe's users as players come and go.
func (u *testUniverse) followPopulation(ctx context.Context) {
	if !u.hasStages() {
		return
	}
	start, ticker := time.Now(), time.NewTicker(populationStep)
	defer ticker.Stop()
	for noted := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		elapsed := time.Since(start)
		request := &pb.UpdateUniverseRequest{Universe: u.universe.Id, Users: new(u.countUsersAt(elapsed))}
		_, err := callControl(ctx, u.cluster, controlTimeout, pb.ControlClient.UpdateUniverse, request)
		switch {
		case err == nil && elapsed >= u.running.Population.Duration():
			return
		case err != nil && ctx.Err() == nil && !noted:
			noted = true
			u.notes = append(u.notes, fmt.Sprintf("For a while the universe's quota trailed the number of players: %v", err))
		}
	}
}

func (u *testUniverse) newSimulatorConfig(seed uint64, effort float64) simulator.Config {
	return simulator.Config{
		Design: u.judged, Seed: seed, Effort: effort, Overrides: u.universe.Overrides, Partitions: u.partitionCount,
		FixedUsers: u.fixedUsers, LifetimeUsers: u.universe.LifetimeUsers,
	}
}

// locateBottlenecks gives each bottleneck on a partition the number that it has in this universe.
func (u *testUniverse) locateBottlenecks(analysis *simulator.Analysis) {
	if analysis == nil {
		return
	}
	for i := range analysis.Bottlenecks {
		if b := &analysis.Bottlenecks[i]; b.Partition == nil && b.HasPartition() {
			location := b.Location
			location.Structure = u.prefix + location.Structure
			b.Partition = new(u.findPartition(u.universe.Id, location))
		}
	}
}

// deleteUniverse deletes a scratch universe, even if ctx has ended.
func (u *testUniverse) deleteUniverse(ctx context.Context) error {
	if !u.isScratch {
		return nil
	}
	id := u.universe.Id
	_, err := callControl(context.WithoutCancel(ctx), u.cluster, controlTimeout, pb.ControlClient.DeleteUniverse, &pb.DeleteUniverseRequest{Universe: id})
	if err != nil && pb.ErrorFrom(err).Status != pb.Status_UnpublishedPlace {
		return fmt.Errorf("the scratch universe is left behind; run `playshard universe delete %d`: %w", id, err)
	}
	return nil
}
