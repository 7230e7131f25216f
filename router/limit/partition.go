package limit

import (
	"time"

	"github.com/cespare/xxhash/v2"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// chargesPerExpiry is how often a partition that is below its limits drops expired entries. Reading a run of them
// costs fewer cache misses than reading one for each charge.
const chargesPerExpiry = 32

// partition is all that one space counts on one partition. Its windows may hold expired entries.
type partition struct {
	chargeCount uint32
	window      window
	// keyed has the windows of the partition's sorted maps, queues and keys.
	keyed keyedWindows
}

// counters identifies the keyed windows that a charge adds to.
type counters struct {
	structure, keyWrites, keyReads counter
}

// counter is a charge's units for one keyed window. units == 0 if the window does not apply.
type counter struct {
	hash  uint64
	units int64
}

// The kind of a counter is its hash modulo counterKindCount. None is zero, so no hash is.
const (
	structureCounter = iota + 1
	keyWritesCounter
	keyReadsCounter
	counterKindCount
)

// setCharge fills cs, which must be zero. It computes the same hashes on every node, because windows are transferred between nodes.
func (cs *counters) setCharge(c *Charge) {
	const oddMultiplier = 0x9e3779b97f4a7c15
	hash := (xxhash.Sum64String(c.Name) + uint64(c.Kind)) * oddMultiplier
	if c.Kind == pb.Kind_SORTED_MAP || c.Kind == pb.Kind_QUEUE {
		cs.structure = counter{hash*counterKindCount + structureCounter, c.Units}
		return
	}
	hash = (hash + xxhash.Sum64String(c.Key)) * counterKindCount
	cs.keyWrites, cs.keyReads = counter{hash + keyWritesCounter, c.KeyWrites}, counter{hash + keyReadsCounter, c.KeyReads}
}

func (cs *counters) listCounters() [3]*counter {
	return [3]*counter{&cs.structure, &cs.keyWrites, &cs.keyReads}
}

func (p *partition) expireEntries(now time.Duration) {
	p.window.expireEntries(now)
	p.keyed.expireEntries(now)
}

// checkCharge returns a rejection for the first limit of the partition that c would exceed.
func (p *partition) checkCharge(now time.Duration, c *Charge, cs *counters) decision {
	if p.window.total+c.Units <= c.Rules.PartitionUnits && !p.mayExceed(cs.structure, c.Rules.StructureUnits) &&
		!p.mayExceed(cs.keyWrites, c.Rules.KeyWriteUnits) && !p.mayExceed(cs.keyReads, c.Rules.KeyReadUnits) {
		return decision{} // It fits even with the units that have expired.
	}
	p.expireEntries(now)
	if result := p.checkCounter(now, cs.structure, pb.Cause_STRUCTURE_UNITS, c.Rules.StructureUnits); !result.isAdmitted() {
		return result
	}
	if excessUnits := p.window.total + c.Units - c.Rules.PartitionUnits; c.Units > 0 && excessUnits > 0 {
		return decision{cause: pb.Cause_PARTITION_UNITS, limit: c.Rules.PartitionUnits, retryDelay: p.window.computeReleaseDelay(now, excessUnits)}
	}
	if result := p.checkCounter(now, cs.keyWrites, pb.Cause_KEY_WRITE_UNITS, c.Rules.KeyWriteUnits); !result.isAdmitted() {
		return result
	}
	return p.checkCounter(now, cs.keyReads, pb.Cause_KEY_READ_UNITS, c.Rules.KeyReadUnits)
}

func (p *partition) mayExceed(c counter, limit int64) bool {
	return c.units > 0 && p.keyed.getUpperBound(c.hash)+c.units > limit
}

func (p *partition) checkCounter(now time.Duration, c counter, cause pb.Cause, limit int64) decision {
	if !p.mayExceed(c, limit) {
		return decision{}
	}
	if excessUnits := p.keyed.getTotal(c.hash) + c.units - limit; excessUnits > 0 {
		return decision{cause: cause, limit: limit, retryDelay: p.keyed.computeReleaseDelay(now, c.hash, excessUnits)}
	}
	return decision{}
}

func (p *partition) addUnits(now time.Duration, units int64, cs *counters) {
	if p.chargeCount++; p.chargeCount%chargesPerExpiry == 0 {
		p.expireEntries(now)
	}
	if units > 0 {
		p.window.addUnits(now, units)
	}
	all := cs.listCounters()
	for _, c := range &all {
		if c.units > 0 {
			p.keyed.addUnits(now, c.hash, c.units)
		}
	}
}

func (p *partition) refundUnits(now time.Duration, units int64, cs *counters) {
	p.expireEntries(now)
	p.window.refundUnits(units)
	for _, c := range cs.listCounters() {
		if c.units > 0 {
			p.keyed.refundUnits(c.hash, c.units)
		}
	}
}

// sweepExpired frees what has expired, and reports whether nothing is left.
func (p *partition) sweepExpired(now time.Duration) (idle bool) {
	p.expireEntries(now)
	p.window.entries.shrinkBuffer()
	p.keyed.shrinkStorage()
	return p.window.total == 0 && p.keyed.log.len() == 0
}
