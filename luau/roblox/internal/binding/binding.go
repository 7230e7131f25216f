// Package binding exposes Go values to Luau as userdata with methods and properties.
package binding

import (
	"maps"
	"slices"

	"github.com/playshard/playshard/luau"
)

// objectBytes is what a new userdata counts towards the VM's memory.
const objectBytes = 128

// Method is a Luau method of T. Its first argument after self is at position 2.
type Method[T any] func(f *luau.Frame, self T) []luau.Value

// Property computes a read-only property of T.
type Property[T any] func(f *luau.Frame, self T) luau.Value

// Members describes a Class.
type Members[T any] struct {
	Methods     map[string]Method[T]
	Properties  map[string]Property[T]
	Metamethods map[string]luau.GoFunction
	// GetOther, if set, resolves any other name.
	GetOther func(f *luau.Frame, self T, name string) luau.Value
}

// Class is a type of userdata whose data is a T. All VMs share it.
type Class[T any] struct {
	// TypeName is the result of typeof, and Name the class in error messages.
	TypeName, Name string
	metatable      *luau.Table
}

// NewClass returns a class that cannot be used until Define is called. The two steps let members refer to their class.
func NewClass[T any](typeName, name string) *Class[T] {
	return &Class[T]{TypeName: typeName, Name: name}
}

// Define gives the class its members.
func (c *Class[T]) Define(members Members[T]) {
	methods := map[string]luau.Value{}
	for name, method := range members.Methods {
		methods[name] = c.NewMethod(name, method)
	}
	metamethods := map[string]luau.GoFunction{
		"__tostring": func(f *luau.Frame) []luau.Value { return f.Return(luau.String(c.Name)) },
		"__index": func(f *luau.Frame) []luau.Value {
			self, name := c.Check(f, 1), f.CheckString(2)
			if method, ok := methods[name]; ok {
				return f.Return(method)
			} else if property, ok := members.Properties[name]; ok {
				return f.Return(property(f, self))
			} else if members.GetOther != nil {
				return f.Return(members.GetOther(f, self, name))
			}
			panic(f.Errorf("%s is not a valid member of %s", name, c.Name))
		},
	}
	maps.Copy(metamethods, members.Metamethods)
	c.metatable = NewLibrary(metamethods)
	c.metatable.SetField("__metatable", luau.String("The metatable is locked"))
	c.metatable.Share()
}

// NewMethod returns method as a function that checks its self argument.
func (c *Class[T]) NewMethod(name string, method Method[T]) luau.Value {
	return luau.NewFunction(name, func(f *luau.Frame) []luau.Value {
		self, ok := c.Get(f.Argument(1))
		if !ok {
			panic(f.Errorf("Expected ':' not '.' calling member function %s", name))
		}
		return method(f, self)
	})
}

// Wrap returns a new userdata that holds data.
func (c *Class[T]) Wrap(data T) luau.Value {
	return luau.NewUserdata(c.TypeName, c.metatable, data).Value()
}

// New is Wrap for a script's request: it counts towards the VM's memory.
func (c *Class[T]) New(f *luau.Frame, data T) luau.Value {
	f.ChargeMemory(objectBytes)
	return c.Wrap(data)
}

// Return returns a new userdata as the result of a function.
func (c *Class[T]) Return(f *luau.Frame, data T) []luau.Value { return f.Return(c.New(f, data)) }

// Get returns the data of v, if v is a userdata that holds a T.
func (c *Class[T]) Get(v luau.Value) (data T, ok bool) {
	if userdata := v.AsUserdata(); userdata != nil {
		data, ok = userdata.Data.(T)
	}
	return data, ok
}

// Check returns the data of the argument at position, and raises an error if it is not a T.
func (c *Class[T]) Check(f *luau.Frame, position int) T {
	data, ok := c.Get(f.Argument(position))
	if !ok {
		panic(f.TypeError(position, c.Name))
	}
	return data
}

// NewLibrary returns a table of functions, in order of name.
func NewLibrary(functions map[string]luau.GoFunction) *luau.Table {
	library := luau.NewTable(0, len(functions))
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		library.SetField(name, luau.NewFunction(name, functions[name]))
	}
	return library
}

// NewList returns a Luau array of the converted items.
func NewList[T any](f *luau.Frame, items []T, convert func(T) luau.Value) luau.Value {
	f.ChargeMemory(objectBytes + 16*len(items))
	list := luau.NewTable(len(items), 0)
	for index, item := range items {
		list.Set(luau.Integer(index+1), convert(item))
	}
	return list.Value()
}

// Field is a key and value for NewRecord.
type Field struct {
	Name  string
	Value luau.Value
}

// NewRecord returns a table of fields.
func NewRecord(f *luau.Frame, fields ...Field) luau.Value {
	f.ChargeMemory(objectBytes + 40*len(fields))
	record := luau.NewTable(0, len(fields))
	for _, field := range fields {
		record.SetField(field.Name, field.Value)
	}
	return record.Value()
}
