package syntax

// Luau presizes `local t = {}` from the assignments to t that follow. That saves resizing,
// and scripts can observe it, because the length of a table with holes depends on its array size.

const maxHintedLoopLimit = 16

// findEmptyTable returns the constructor in `{}` or `setmetatable({}, x)`, or nil.
func findEmptyTable(value Expression) *Table {
	if call, isCall := value.(*Call); isCall && len(call.Arguments) == 2 {
		if callee, isGlobal := call.Callee.(*Global); isGlobal && callee.Name == "setmetatable" {
			value = call.Arguments[0]
		}
	}
	if table, isTable := value.(*Table); isTable && len(table.Fields) == 0 {
		return table
	}
	return nil
}

// findLoopLimit returns N for `for i = 1, N` with a literal N <= maxHintedLoopLimit, or 0.
func findLoopLimit(loop *NumericFor) int {
	first, _ := loop.First.(*Number)
	limit, _ := loop.Limit.(*Number)
	if first == nil || limit == nil || first.Value != 1 || limit.Value > maxHintedLoopLimit {
		return 0
	}
	return int(limit.Value)
}

// addSizeHint records an assignment to target on the constructor of its table.
func addSizeHint(target *Index) {
	object, isVariable := target.Object.(*Variable)
	if !isVariable || object.Local.emptyTable == nil {
		return
	}
	table := object.Local.emptyTable
	switch key := target.Key.(type) {
	case *String:
		if table.FieldNameHint == nil {
			table.FieldNameHint = map[string]bool{}
		}
		table.FieldNameHint[key.Value] = true
	case *Number:
		if key.Value == float64(table.ArraySizeHint+1) {
			table.ArraySizeHint++
		}
	case *Variable:
		if table.ArraySizeHint == 0 {
			table.ArraySizeHint = key.Local.loopLimit
		}
	}
}
