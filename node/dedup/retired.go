package dedup

import (
	"cmp"
	"iter"

	"github.com/tidwall/btree"
)

// MaxRetired bounds the clients that a table remembers after it has dropped their outcomes. Replicas must agree on it.
const MaxRetired = 16384

// Retired is what remains of a client's outcomes that were dropped for their age. A copy of such a write is
// too old to be admitted, unless the cluster time steps back. This record then distinguishes it from a new
// write.
type Retired struct {
	ID ID
	// No dropped outcome had a higher Sequence, or a later FirstAttemptMs.
	Sequence       uint64
	FirstAttemptMs int64
	// RetiredAt is the table's Now when the last of them was dropped.
	RetiredAt int64
}

// retiredSet holds the MaxRetired latest.
type retiredSet struct{ byID, byAge *btree.BTreeG[Retired] }

func newRetiredSet() retiredSet {
	options := btree.Options{NoLocks: true}
	return retiredSet{
		byID:  btree.NewBTreeGOptions(func(a, b Retired) bool { return a.ID.Compare(b.ID) < 0 }, options),
		byAge: btree.NewBTreeGOptions(func(a, b Retired) bool { return cmp.Or(cmp.Compare(a.RetiredAt, b.RetiredAt), a.ID.Compare(b.ID)) < 0 }, options),
	}
}

func (s retiredSet) copy() retiredSet { return retiredSet{s.byID.Copy(), s.byAge.Copy()} }

// retireOutcomes records that the outcomes of session c up to sequence have been dropped.
func (t *Table[T]) retireOutcomes(id ID, c *Session[T], sequence uint64) {
	if !t.IsMonotonic || c.LatestFirstAttempt == 0 {
		return
	}
	t.DroppedUpTo = max(t.DroppedUpTo, c.LatestFirstAttempt)
	t.mergeRetired(Retired{id, sequence, c.LatestFirstAttempt, t.Now})
}

// mergeRetired extends the record of r.ID by r, and drops the oldest record if there are too many.
func (t *Table[T]) mergeRetired(r Retired) {
	if old, found := t.FindRetired(r.ID); found {
		r = Retired{r.ID, max(old.Sequence, r.Sequence), max(old.FirstAttemptMs, r.FirstAttemptMs), max(old.RetiredAt, r.RetiredAt)}
	}
	t.AddRetired(r)
	t.notifyRetiredChange(r.ID)
	if t.retired.byAge.Len() > MaxRetired {
		oldest, _ := t.retired.byAge.PopMin()
		t.retired.byID.Delete(oldest)
		t.notifyRetiredChange(oldest.ID)
	}
}

// wasRetired reports whether a write may have had an outcome that has been dropped.
func (t *Table[T]) wasRetired(id ID, sequence uint64, firstAttemptMs int64) bool {
	if firstAttemptMs > t.DroppedUpTo {
		return false
	}
	r, found := t.FindRetired(id)
	return found && sequence <= r.Sequence && firstAttemptMs <= r.FirstAttemptMs
}

func (t *Table[T]) notifyRetiredChange(id ID) {
	if t.OnRetiredChange != nil {
		t.OnRetiredChange(id)
	}
}

// FindRetired returns what remains of a client's dropped outcomes.
func (t *Table[T]) FindRetired(id ID) (r Retired, found bool) {
	return t.retired.byID.Get(Retired{ID: id})
}

// AddRetired adds a record that was stored, in place of any with its ID.
func (t *Table[T]) AddRetired(r Retired) {
	if old, replaced := t.retired.byID.Set(r); replaced {
		t.retired.byAge.Delete(old)
	}
	t.retired.byAge.Set(r)
}

// AllRetired yields the records in order of ID.
func (t *Table[T]) AllRetired() iter.Seq[Retired] { return t.retired.byID.Scan }
