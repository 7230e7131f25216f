package luau

import (
	"iter"
	"slices"
	"unsafe"
)

// Table is a Luau table. Its methods are raw: they call no metamethod, and they ignore Freeze.
//
// Iteration visits the array part by index, then the hash part in insertion order.
type Table struct {
	header
	// array holds the keys 1 to len(array), any of which may be nil. The key len(array)+1 is never in the hash part.
	array []Value
	// entries is the hash part. Its length is 0 or a power of 2, and entries[:entryCount] are in use.
	entries    []entry
	metatable  *Table
	entryCount int32
	lengthHint int32 // The last result of Length that was short of len(array), or 0.
	isFrozen   bool
}

// NewTable returns an empty table with room for the keys 1 to arraySize and for hashSize other keys.
func NewTable(arraySize, hashSize int) *Table {
	if hashSize == 0 {
		return newTableWithArray(arraySize)
	}
	t := newTableWithEntries(roundUpToPowerOf2(hashSize))
	if arraySize > 0 {
		t.array = make([]Value, arraySize)
	}
	return t
}

// newTableWithArray allocates a small table and its array part as one object.
func newTableWithArray(size int) *Table {
	switch size {
	case 0:
		return &Table{}
	case 1, 2:
		combined := new(struct {
			table Table
			array [2]Value
		})
		combined.table.array = combined.array[:size]
		return &combined.table
	case 3, 4:
		combined := new(struct {
			table Table
			array [4]Value
		})
		combined.table.array = combined.array[:size]
		return &combined.table
	}
	return &Table{array: make([]Value, size)}
}

// NewList returns a table that holds a copy of values at the keys from 1.
func NewList(values ...Value) *Table { return &Table{array: slices.Clone(values)} }

// Value returns t as a Value.
func (t *Table) Value() Value { return Value{unsafe.Pointer(t), uint64(TypeTable)} }

// Metatable returns the metatable of t, or nil.
func (t *Table) Metatable() *Table { return t.metatable }

// SetMetatable sets the metatable of t. metatable may be nil.
func (t *Table) SetMetatable(metatable *Table) { t.metatable = metatable }

// Freeze makes t read-only for scripts.
func (t *Table) Freeze() { t.isFrozen = true }

// Share freezes t, its metatable and the tables in it, so that several VMs can use them at once. The host must not modify
// them afterwards. Share panics if they hold a value that belongs to one VM, such as a Luau closure or a userdata.
func (t *Table) Share() *Table {
	if t.mark == sharedMark {
		return t
	}
	t.mark, t.isFrozen = sharedMark, true
	if t.metatable != nil {
		t.metatable.Share()
	}
	for key, value := range t.All() {
		for _, v := range [...]Value{key, value} {
			if table := v.AsTable(); table != nil {
				table.Share()
			} else if object := v.getHeader(); object != nil && object.mark != sharedMark {
				panic("luau: Table.Share: key " + key.String() + " holds a " + v.TypeName() + " that belongs to one VM")
			}
		}
	}
	return t
}

// findArraySlot returns the element of the array part for key, or nil.
func (t *Table) findArraySlot(key Value) *Value {
	if n := int(key.number()); key.isNumber() && float64(n) == key.number() && uint(n-1) < uint(len(t.array)) {
		return &t.array[n-1]
	}
	return nil
}

// findSlot returns the storage for key, or nil if there is none. The storage may hold nil.
func (t *Table) findSlot(key Value) *Value {
	if slot := t.findArraySlot(key); slot != nil {
		return slot
	}
	if index := t.findEntry(key); index >= 0 {
		return &t.entries[index].value
	}
	return nil
}

// Get returns t[key].
func (t *Table) Get(key Value) Value {
	if slot := t.findSlot(key); slot != nil {
		return *slot
	}
	return Value{}
}

// getElement returns t[index].
func (t *Table) getElement(index int) Value {
	if uint(index-1) < uint(len(t.array)) {
		return t.array[index-1]
	}
	return t.Get(Integer(index))
}

// GetField returns t[name].
func (t *Table) GetField(name string) Value { return t.Get(String(name)) }

// Set assigns t[key]. It panics if key is nil or NaN.
func (t *Table) Set(key, value Value) {
	if slot := t.findSlot(key); slot != nil {
		*slot = value
	} else if problem := checkKey(key); problem != "" {
		panic("luau: Table.Set: " + problem)
	} else {
		t.insert(nil, key, value)
	}
}

// SetField assigns t[name].
func (t *Table) SetField(name string, value Value) { t.Set(String(name), value) }

// checkKey returns the reason why key cannot be a table key, or "".
func checkKey(key Value) string {
	switch {
	case key.IsNil():
		return "table index is nil"
	case RawEqual(key, key):
		return ""
	case key.isNumber():
		return "table index is NaN"
	}
	return "table index contains NaN"
}

// Length returns #t: an index n, where t[n] is not nil (or n is 0) and t[n+1] is nil.
func (t *Table) Length() int {
	size := len(t.array)
	if size == 0 || !t.array[size-1].IsNil() {
		return size
	}
	length := int(t.lengthHint) + 1 // The table has usually had one append since the last call.
	if length == 1 || length >= size || t.array[length-1].IsNil() || !t.array[length].IsNil() || t.array[length-2].IsNil() {
		length = t.searchLength()
	}
	if len(t.entries) == 0 && t.mark != sharedMark {
		t.lengthHint = int32(length)
	}
	return length
}

// searchLength requires that the last element of the array part is nil. If the table has holes, the order of the probes
// decides the result, and the tests compare it with official Luau's.
func (t *Table) searchLength() int {
	size, hint := len(t.array), int(t.lengthHint)
	isLength := func(n int) bool { return n > 0 && n < size && t.array[n].IsNil() && !t.array[n-1].IsNil() }
	switch {
	case hint == 0:
	case isLength(hint):
		return hint
	case !t.array[hint-1].IsNil() && isLength(hint+1):
		return hint + 1
	case isLength(hint - 1):
		return hint - 1
	}
	low := 0
	for remaining := size; remaining > 1; remaining -= remaining / 2 {
		if middle := low + remaining/2; !t.array[middle].IsNil() {
			low = middle
		}
	}
	if t.array[low].IsNil() {
		return low
	}
	return low + 1
}

// getNext returns the first pair at or after cursor, and the cursor that follows it. key is nil at the end.
func (t *Table) getNext(cursor int) (key, value Value, next int) {
	for ; cursor < len(t.array); cursor++ {
		if !t.array[cursor].IsNil() {
			return Integer(cursor + 1), t.array[cursor], cursor + 1
		}
	}
	for ; cursor-len(t.array) < int(t.entryCount); cursor++ {
		if e := &t.entries[cursor-len(t.array)]; !e.value.IsNil() {
			return e.key, e.value, cursor + 1
		}
	}
	return Value{}, Value{}, cursor
}

// All iterates over the pairs of t. The loop may change or remove keys, but not add any.
func (t *Table) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		key, value, cursor := t.getNext(0)
		for !key.IsNil() && yield(key, value) {
			key, value, cursor = t.getNext(cursor)
		}
	}
}

// Clone returns a shallow copy of t, with the same metatable, that is not frozen.
func (t *Table) Clone() *Table {
	clone := newTableWithEntries(len(t.entries))
	copy(clone.entries, t.entries)
	if len(t.array) > 0 {
		clone.array = slices.Clone(t.array)
	}
	clone.metatable, clone.entryCount, clone.lengthHint = t.metatable, t.entryCount, t.lengthHint
	return clone
}

func (t *Table) getSizeBytes() int { return getTableBytes(len(t.array), len(t.entries)) }

func getTableBytes(arraySize, entryCount int) int {
	return tableBytes + arraySize*valueBytes + entryCount*entryBytes
}
