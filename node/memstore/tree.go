package memstore

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
)

// A node splits when it reaches maxFanout entries, and joins a neighbour below minFanout.
const (
	maxFanout = 64
	minFanout = 16
)

// tree is a sorted map's order: a B+ tree that knows the size of each subtree, so that one descent
// turns a position into an index or an index into a record. The library's tree does only the second.
// The zero value is empty.
type tree struct {
	*node
	size int
}

type node struct {
	// items holds a leaf's records. In a branch it holds the first record of each child, so no
	// record that has been removed is kept alive.
	items    []rankedRecord
	children []tree // Nil in a leaf.
}

// insert adds a record whose position no other has.
func (t *tree) insert(r rankedRecord) {
	if t.node == nil {
		t.node = new(node)
	}
	if t.insertIntoSubtree(r); len(t.items) == maxFanout {
		t.node = &node{items: []rankedRecord{t.items[0]}, children: []tree{*t}}
		t.splitChild(0)
	}
}

// remove deletes a record that is in the tree.
func (t *tree) remove(r rankedRecord) {
	if t.removeFromSubtree(r); len(t.children) == 1 {
		*t = t.children[0]
	}
}

func (t *tree) insertIntoSubtree(r rankedRecord) {
	t.size++
	if t.children == nil {
		i, _ := t.searchItems(r)
		t.items = insertWithSmallGrowth(t.items, i, r)
		return
	}
	i := t.findChild(r)
	t.children[i].insertIntoSubtree(r)
	t.rebalanceChild(i)
}

func (t *tree) removeFromSubtree(r rankedRecord) {
	t.size--
	if t.children == nil {
		i, _ := t.searchItems(r)
		t.items = slices.Delete(t.items, i, i+1)
		return
	}
	i := t.findChild(r)
	t.children[i].removeFromSubtree(r)
	t.rebalanceChild(i)
}

// searchItems returns the index of the first of the node's items that does not precede r.
func (n *node) searchItems(r rankedRecord) (index int, found bool) {
	low := n.countPrefixesBelow(r.prefix)
	if low == len(n.items) || n.items[low].prefix != r.prefix {
		return low, false
	}
	if n.items[low].block == r.block {
		return low, true
	}
	high := len(n.items)
	for low < high {
		middle := (low + high) / 2
		order := cmp.Compare(n.items[middle].prefix, r.prefix)
		if order == 0 {
			order = comparePositions(n.items[middle].record, r.record)
		}
		switch {
		case order < 0:
			low = middle + 1
		case order > 0:
			high = middle
		default:
			return middle, true
		}
	}
	return low, false
}

// countPrefixesBelow compares every eighth item, and then the items of one run. Unlike those of a binary search, the
// loads of each step overlap their cache misses, and no branch depends on them.
func (n *node) countPrefixesBelow(prefix uint64) int {
	const runLength = 8
	var count uint64
	for i := runLength - 1; i < len(n.items); i += runLength {
		_, isBelow := bits.Sub64(n.items[i].prefix, prefix, 0)
		count += runLength * isBelow
	}
	run := n.items[count:min(int(count)+runLength-1, len(n.items))]
	for i := range run {
		_, isBelow := bits.Sub64(run[i].prefix, prefix, 0)
		count += isBelow
	}
	return int(count)
}

func (n *node) findChild(r rankedRecord) int {
	i, found := n.searchItems(r)
	if found {
		return i
	}
	return max(i-1, 0)
}

// rebalanceChild restores a branch's invariants after child i has changed.
func (n *node) rebalanceChild(i int) {
	n.items[i] = n.children[i].items[0]
	if len(n.children[i].items) < minFanout {
		i = max(i-1, 0)
		n.mergeChildren(i)
	}
	if len(n.children[i].items) >= maxFanout {
		n.splitChild(i)
	}
}

// mergeChildren merges child i with the next.
func (n *node) mergeChildren(i int) {
	left, right := &n.children[i], n.children[i+1]
	left.items, left.children = append(left.items, right.items...), append(left.children, right.children...)
	left.size += right.size
	n.items, n.children = slices.Delete(n.items, i+1, i+2), slices.Delete(n.children, i+1, i+2)
}

func (n *node) splitChild(i int) {
	whole := n.children[i]
	half := len(whole.items) / 2
	right := whole.copyRange(half, len(whole.items))
	n.children[i] = whole.copyRange(0, half)
	n.items, n.children = slices.Insert(n.items, i+1, right.items[0]), slices.Insert(n.children, i+1, right)
}

// copyRange copies a run of the node's entries, which leaves no spare capacity in a half that may never grow.
func (n *node) copyRange(from, to int) tree {
	t := tree{node: &node{items: slices.Clone(n.items[from:to])}, size: to - from}
	if n.children != nil {
		t.children = slices.Clone(n.children[from:to])
		t.size = sumSizes(t.children)
	}
	return t
}

func sumSizes(trees []tree) (size int) {
	for _, t := range trees {
		size += t.size
	}
	return size
}

// findIndex returns how many records precede a position, and whether one has it.
func (t tree) findIndex(r rankedRecord) (preceding int, found bool) {
	if t.node == nil {
		return 0, false
	}
	for t.children != nil {
		i := t.findChild(r)
		preceding += sumSizes(t.children[:i])
		t = t.children[i]
	}
	i, found := t.searchItems(r)
	return preceding + i, found
}

// iterateFrom yields up to count records, after skipping some from the end at which it starts.
func (t tree) iterateFrom(skip, count int, descending bool) iter.Seq[record] {
	return func(yield func(record) bool) {
		if left := count; left > 0 && t.node != nil {
			t.walkRecords(skip, descending, func(r record) bool {
				left--
				return yield(r) && left > 0
			})
		}
	}
}

func (n *node) walkRecords(skip int, descending bool, yield func(record) bool) (more bool) {
	for step := range n.items {
		i := step
		if descending {
			i = len(n.items) - 1 - step
		}
		switch {
		case n.children == nil:
			if step >= skip && !yield(n.items[i].record) {
				return false
			}
		case skip >= n.children[i].size:
			skip -= n.children[i].size
		case n.children[i].walkRecords(skip, descending, yield):
			skip = 0
		default:
			return false
		}
	}
	return true
}
