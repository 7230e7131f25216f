package luau

import (
	"math/bits"
	"sort"
)

// tableSorter sorts the first length elements of a table in place.
type tableSorter struct {
	frame             *Frame
	table             *Table
	isLess            Value // The script's comparison function, or nil.
	length, arraySize int
}

func (s *tableSorter) Len() int { return s.length }

func (s *tableSorter) Swap(i, j int) {
	s.table.array[i], s.table.array[j] = s.table.array[j], s.table.array[i]
}

func (s *tableSorter) Less(i, j int) (isLess bool) {
	if a, b := s.table.array[i], s.table.array[j]; s.isLess.IsNil() {
		isLess = s.frame.isLess(a, b, false)
	} else {
		isLess = s.frame.callMetamethod(s.isLess, a, b).IsTruthy()
	}
	if len(s.table.array) != s.arraySize {
		panic(s.frame.Errorf("table modified during sorting"))
	}
	return isLess
}

func tableSort(f *Frame) []Value {
	table := f.CheckTable(1)
	f.requireWritable(table)
	if !f.Argument(2).IsNil() {
		f.CheckType(2, TypeFunction)
	}
	length := table.Length()
	f.ChargeSteps(length * bits.Len(uint(length)))
	sort.Sort(&tableSorter{f, table, f.Argument(2), length, len(table.array)})
	return nil
}
