package limit

import (
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Charge is what a call costs on one partition.
type Charge struct {
	Rules     *Rules
	Space     peerv1.Space
	Partition uint32
	Kind      pb.Kind
	Name, Key string
	// Units count against the universe, the structure and the partition.
	Units int64
	// SkipsPartition leaves the partition out of that.
	SkipsPartition bool
	// KeyReads and KeyWrites count against Key, in a hash map or a data store.
	KeyReads, KeyWrites int64
	// Budget is set for a data store, and is what Units count against beside the partition. Key is
	// then "scope/key".
	Budget pb.DataBudget
}

// budgetKey identifies a distributed budget within a space. The zero key is the universe's quota.
type budgetKey struct {
	isHashMap   bool
	hashMapName string
	data        pb.DataBudget
}

// budgetUse is the amount that a charge spends of one distributed budget.
type budgetUse struct {
	key          budgetKey
	limit, units int64
}

// budgetUses has the distributed budgets of a charge in the order of checking. An unused element has units == 0.
type budgetUses [2]budgetUse

// setCharge fills uses, which must be zero.
func (uses *budgetUses) setCharge(c *Charge) {
	if c.Budget == pb.DataBudget_NO_BUDGET {
		uses[0].limit, uses[0].units = c.Rules.UniverseUnits, c.Units
		if use := &uses[1]; c.Kind == pb.Kind_HASH_MAP {
			use.key.isHashMap, use.key.hashMapName, use.limit, use.units = true, c.Name, c.Rules.StructureUnits, c.Units
		}
		return
	}
	i := 0
	for name, amount := range c.Budgets {
		uses[i] = budgetUse{budgetKey{data: name}, c.Rules.Budgets[name], amount}
		i++
	}
}

// Budgets yields each data-store budget that c spends, and how much of it.
func (c *Charge) Budgets(yield func(pb.DataBudget, int64) bool) {
	bytes := pb.DataBudget_NO_BUDGET
	switch c.Budget {
	case pb.DataBudget_V1_STANDARD_READ:
		bytes = pb.DataBudget_V1_READ_BYTES
	case pb.DataBudget_V1_STANDARD_WRITE:
		bytes = pb.DataBudget_V1_WRITE_BYTES
	}
	for _, name := range [...]pb.DataBudget{c.Budget, bytes} {
		if amount := c.getBudgetAmount(name); name != pb.DataBudget_NO_BUDGET && amount > 0 && !yield(name, amount) {
			return
		}
	}
}

// getBudgetAmount returns what c spends of the budget name, which must apply to c.
func (c *Charge) getBudgetAmount(name pb.DataBudget) int64 {
	switch name {
	case pb.DataBudget_V1_READ_BYTES:
		return c.KeyReads
	case pb.DataBudget_V1_WRITE_BYTES:
		return c.KeyWrites
	default:
		return c.Units
	}
}

// deliveryScopeBit maps a scope to a separate one that no call can name. The changes that watches deliver are
// counted there, so they have the same rules as calls but do not use the calls' quota.
const deliveryScopeBit pb.Scope = 1 << 8

// AsDelivery makes c the charge for changes that a watch delivers.
func (c *Charge) AsDelivery() { c.Space.Scope |= deliveryScopeBit }

// IsDelivery reports whether AsDelivery was called.
func (c *Charge) IsDelivery() bool { return c.Space.Scope&deliveryScopeBit != 0 }
