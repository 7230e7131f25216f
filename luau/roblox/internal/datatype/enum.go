package datatype

import (
	"slices"

	"github.com/playshard/playshard/internal/ratelimit"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

// knownEnums has the names of the items whose values matter, in order of value. Any other enum accepts every name.
var knownEnums = map[string][]string{"SortDirection": {"Ascending", "Descending"}}

var (
	enumsClass    = binding.NewClass[*Enums]("Enums", "Enums")
	enumClass     = binding.NewClass[*enum]("Enum", "Enum")
	enumItemClass = binding.NewClass[*enumItem]("EnumItem", "EnumItem")
)

// Enums is the global Enum of one VM. It creates enums and items on first use.
type Enums struct {
	// Value is the global.
	Value  luau.Value
	byName *luau.Table
}

type enum struct {
	value  luau.Value
	name   string
	byName *luau.Table
	count  int
}

type enumItem struct {
	enum   *enum
	name   string
	number int
}

// VisitValues implements luau.Referrer.
func (e *Enums) VisitValues(visit func(luau.Value))    { visit(e.byName.Value()) }
func (e *enum) VisitValues(visit func(luau.Value))     { visit(e.byName.Value()) }
func (i *enumItem) VisitValues(visit func(luau.Value)) { visit(i.enum.value) }

// NewEnums returns the global Enum for a new VM.
func NewEnums() *Enums {
	e := &Enums{byName: luau.NewTable(0, 0)}
	e.Value = enumsClass.Wrap(e)
	return e
}

func (e *Enums) getEnum(f *luau.Frame, name string) *enum {
	found, ok := enumClass.Get(e.byName.GetField(name))
	if !ok {
		found = &enum{name: name, byName: luau.NewTable(0, 0)}
		found.value = enumClass.New(f, found)
		e.byName.SetField(name, found.value)
		for _, itemName := range knownEnums[name] {
			found.addItem(f, itemName)
		}
	}
	return found
}

// GetItem returns Enum[enumName][itemName].
func (e *Enums) GetItem(f *luau.Frame, enumName, itemName string) luau.Value {
	return e.getEnum(f, enumName).getItem(f, itemName)
}

func (e *enum) addItem(f *luau.Frame, name string) {
	e.byName.SetField(name, enumItemClass.New(f, &enumItem{e, name, e.count}))
	e.count++
}

func (e *enum) getItem(f *luau.Frame, name string) luau.Value {
	if e.byName.GetField(name).IsNil() {
		if knownEnums[e.name] != nil {
			panic(f.Errorf("%s is not a valid member of \"Enum.%s\"", name, e.name))
		}
		e.addItem(f, name)
	}
	return e.byName.GetField(name)
}

// CheckEnum returns the value of the argument at position, which is an item of a known enum, its name or its value.
func CheckEnum(f *luau.Frame, position int, enumName string) int {
	argument, names := f.Argument(position), knownEnums[enumName]
	if item, ok := enumItemClass.Get(argument); ok && item.enum.name == enumName {
		return item.number
	} else if name, ok := argument.AsString(); ok && slices.Contains(names, name) {
		return slices.Index(names, name)
	} else if number, ok := argument.AsNumber(); ok && number >= 0 && number < float64(len(names)) {
		return int(number)
	}
	panic(f.TypeError(position, "Enum."+enumName))
}

func init() {
	for _, requestType := range ratelimit.RequestTypes {
		knownEnums["DataStoreRequestType"] = append(knownEnums["DataStoreRequestType"], requestType.Name)
	}
	enumsClass.Define(binding.Members[*Enums]{
		GetOther: func(f *luau.Frame, e *Enums, name string) luau.Value { return e.getEnum(f, name).value },
	})
	enumClass.Define(binding.Members[*enum]{
		Methods: map[string]binding.Method[*enum]{"GetEnumItems": func(f *luau.Frame, e *enum) []luau.Value {
			var items []luau.Value
			for _, item := range e.byName.All() {
				items = append(items, item)
			}
			return f.Return(binding.NewList(f, items, func(item luau.Value) luau.Value { return item }))
		}},
		GetOther: func(f *luau.Frame, e *enum, name string) luau.Value { return e.getItem(f, name) },
		Metamethods: map[string]luau.GoFunction{
			"__tostring": func(f *luau.Frame) []luau.Value { return f.Return(luau.String(enumClass.Check(f, 1).name)) },
		},
	})
	enumItemClass.Define(binding.Members[*enumItem]{
		Properties: map[string]binding.Property[*enumItem]{
			"Name":     func(_ *luau.Frame, i *enumItem) luau.Value { return luau.String(i.name) },
			"Value":    func(_ *luau.Frame, i *enumItem) luau.Value { return luau.Integer(i.number) },
			"EnumType": func(_ *luau.Frame, i *enumItem) luau.Value { return i.enum.value },
		},
		Methods: map[string]binding.Method[*enumItem]{
			"IsA": func(f *luau.Frame, i *enumItem) []luau.Value {
				return f.Return(luau.Boolean(f.CheckString(2) == i.enum.name))
			},
		},
		Metamethods: map[string]luau.GoFunction{"__tostring": func(f *luau.Frame) []luau.Value {
			item := enumItemClass.Check(f, 1)
			return f.Return(luau.String("Enum." + item.enum.name + "." + item.name))
		}},
	})
}
