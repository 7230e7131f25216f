package luau

import "sync/atomic"

// fieldLookup is a constant string key at one position in a script.
type fieldLookup struct {
	name Value
	// hint is the index in Table.entries at which name was last found, and indexHint that of __index in a metatable.
	// Tables that one constructor makes have the same layout, so they are usually right. VMs share them, and they affect only speed.
	hint, indexHint atomic.Uint32
}

// findAtHint returns the storage for l.name if it is at the hinted index of t, or else nil.
func (l *fieldLookup) findAtHint(t *Table) *Value {
	if index := uint(l.hint.Load()); index < uint(len(t.entries)) && t.entries[index].key == l.name {
		return &t.entries[index].value
	}
	return nil
}

// findWithHint returns the storage for name, a short string, or nil if there is none. It updates hint.
func (t *Table) findWithHint(name Value, hint *atomic.Uint32) *Value {
	entries := t.entries
	if len(entries) == 0 {
		return nil
	}
	for link := entries[int(name.bits>>typeBits)&(len(entries)-1)].bucketHead; link != 0; {
		e := &entries[link-1]
		if e.key.bits == name.bits && (e.key.pointer == name.pointer || RawEqual(e.key, name)) {
			if hint.Load() != link-1 {
				hint.Store(link - 1)
			}
			return &e.value
		}
		link = e.next
	}
	return nil
}

// getField is Index for a constant string, with a fast path for the __index tables of classes and strings.
func (f *Frame) getField(object Value, l *fieldLookup) Value {
	table := object.AsTable()
	if object.isString() {
		table = stringLibrary
	} else if table == nil {
		if component, ok := indexVector(object, l.name); ok {
			return component
		}
	}
	for depth := 0; table != nil && depth < maxIndexChain && l.name.isShortString(); depth++ {
		slot := l.findAtHint(table)
		if slot == nil && table.probeName(l.name) != nil {
			slot = table.findWithHint(l.name, &l.hint)
		}
		if slot != nil && !slot.IsNil() {
			return *slot
		}
		metatable := table.metatable
		if metatable == nil {
			return Value{}
		}
		if index := uint(l.indexHint.Load()); index < uint(len(metatable.entries)) && metatable.entries[index].key == keyIndex {
			slot = &metatable.entries[index].value
		} else if slot = metatable.findWithHint(keyIndex, &l.indexHint); slot == nil {
			return Value{}
		}
		table = slot.AsTable()
	}
	return f.Index(object, l.name)
}

// getKey is Index, with a fast path for a short string that a table has or, lacking a metatable, does not have.
func (f *Frame) getKey(object, key Value) Value {
	if object.isObject(TypeTable) && key.isShortString() {
		switch e := object.table().probeName(key); {
		case e == nil:
			if object.table().metatable == nil {
				return Value{}
			}
		case !e.value.IsNil() && (e.key.pointer == key.pointer || e.key.isString() && e.key.text() == key.text()):
			return e.value
		}
	}
	return f.Index(object, key)
}

// setField is SetIndex for a constant string, with a fast path for tables that have no __newindex.
func (f *Frame) setField(object Value, l *fieldLookup, value Value) {
	table := object.AsTable()
	if table == nil || table.isFrozen || !l.name.isShortString() {
		f.SetIndex(object, l.name, value)
		return
	}
	switch slot := table.findWithHint(l.name, &l.hint); {
	case (slot == nil || slot.IsNil()) && table.metatable != nil && table.metatable.probeName(keyNewIndex) != nil:
		f.SetIndex(object, l.name, value)
	case slot != nil:
		slot.store(value)
	default:
		table.insert(f, l.name, value)
	}
}
