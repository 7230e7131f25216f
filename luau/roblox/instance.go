package roblox

import (
	"maps"
	"slices"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/project"
)

// instanceBytes is what a new instance counts towards the VM's memory.
const instanceBytes = 256

// instance is a node of one server's tree.
type instance struct {
	server          *server
	value           luau.Value
	class           *class
	className, name string
	parent          *instance
	// children lacks those of node until isExpanded, so that a server pays only for the part of the tree that it uses.
	children   []*instance
	node       *project.Node // Nil unless the project has the instance.
	isExpanded bool

	properties, attributes *luau.Table // Nil until one is set.
	signals                map[string]*signal
	tags                   []string
	isDestroyed            bool

	module *module // Set once a ModuleScript is required.
	user   *user   // Set for a Player.
}

func (s *server) newInstance(className, name string) *instance {
	i := &instance{server: s, class: getClass(className), className: className, name: name}
	i.value = instanceClass.Wrap(i)
	return i
}

func (s *server) instantiate(node *project.Node) *instance {
	i := s.newInstance(node.ClassName, node.Name)
	i.node, i.properties, i.attributes = node, toTable(node.Properties), toTable(node.Attributes)
	return i
}

func toTable(scalars map[string]any) *luau.Table {
	if len(scalars) == 0 {
		return nil
	}
	table := luau.NewTable(0, len(scalars))
	for _, name := range slices.Sorted(maps.Keys(scalars)) {
		switch value := scalars[name].(type) {
		case bool:
			table.SetField(name, luau.Boolean(value))
		case float64:
			table.SetField(name, luau.Number(value))
		case string:
			table.SetField(name, luau.String(value))
		}
	}
	return table
}

// VisitValues implements luau.Referrer.
func (i *instance) VisitValues(visit func(luau.Value)) {
	visit(i.parent.toValue())
	visit(luau.String(i.name))
	for _, child := range i.children {
		visit(child.value)
	}
	for _, table := range [...]*luau.Table{i.properties, i.attributes} {
		if table != nil {
			visit(table.Value())
		}
	}
	for _, e := range i.signals {
		visit(e.value)
	}
	if i.module != nil {
		visit(i.module.result)
	}
}

// toValue returns nil for a nil instance.
func (i *instance) toValue() luau.Value {
	if i == nil {
		return luau.Nil
	}
	return i.value
}

func (i *instance) getChildren() []*instance {
	if i.node != nil && !i.isExpanded {
		i.isExpanded = true
		for _, node := range i.node.GetChildren() {
			child := i.server.instantiate(node)
			child.parent, i.children = i, append(i.children, child)
		}
	}
	return i.children
}

func (i *instance) findChild(name string) *instance {
	for _, child := range i.getChildren() {
		if child.name == name {
			return child
		}
	}
	return nil
}

// listDescendants returns the descendants in depth-first order.
func (i *instance) listDescendants() (descendants []*instance) {
	for pending := []*instance{i}; len(pending) > 0; {
		next := pending[len(pending)-1]
		pending, descendants = pending[:len(pending)-1], append(descendants, next)
		for _, child := range slices.Backward(next.getChildren()) {
			pending = append(pending, child)
		}
	}
	return descendants[1:]
}

func (i *instance) findAncestor(matches func(*instance) bool) *instance {
	ancestor := i.parent
	for ancestor != nil && !matches(ancestor) {
		ancestor = ancestor.parent
	}
	return ancestor
}

func (i *instance) isDescendantOf(ancestor *instance) bool {
	return i.findAncestor(func(other *instance) bool { return other == ancestor }) != nil
}

func (i *instance) getFullName() string {
	name := i.name
	for ancestor := i.parent; ancestor != nil && ancestor != i.server.root && len(name) < 1000; ancestor = ancestor.parent {
		name = ancestor.name + "." + name
	}
	return name
}

func (i *instance) getSignal(name string) *signal {
	e := i.signals[name]
	if e == nil {
		if i.signals == nil {
			i.signals = map[string]*signal{}
		}
		e = &signal{}
		e.value, i.signals[name] = signalClass.Wrap(e), e
	}
	return e
}

func (i *instance) fire(name string, arguments ...luau.Value) {
	if e := i.signals[name]; e != nil {
		e.fire(i.server, arguments...)
	}
}

// fireChange fires the signals of a property that has changed.
func (i *instance) fireChange(property string, value luau.Value) {
	if i.signals == nil {
		return
	}
	if !i.isA("ValueBase") {
		i.fire("Changed", luau.String(property))
	} else if property == "Value" {
		i.fire("Changed", value)
	}
	i.fire(propertySignalPrefix + property)
}

func getField(table *luau.Table, name string) luau.Value {
	if table == nil {
		return luau.Nil
	}
	return table.GetField(name)
}

// setField assigns a field of *table, which it creates if necessary, and reports whether the value has changed.
func setField(table **luau.Table, name string, value luau.Value) bool {
	if luau.RawEqual(getField(*table, name), value) {
		return false
	}
	if *table == nil {
		*table = luau.NewTable(0, 1)
	}
	(*table).SetField(name, value)
	return true
}

// setParent moves i, and fires the signals of the move. parent may be nil, and must not be a descendant of i.
func (i *instance) setParent(parent *instance) {
	previous := i.parent
	if previous == parent {
		return
	}
	if i.parent = parent; previous != nil {
		index := slices.Index(previous.children, i)
		previous.children = slices.Delete(previous.children, index, index+1)
	}
	if parent != nil {
		parent.children = append(parent.getChildren(), i)
	}
	i.fireAtAncestors(previous, "ChildRemoved", "DescendantRemoving")
	i.fireAtAncestors(parent, "ChildAdded", "DescendantAdded")
	i.fire("AncestryChanged", i.value, parent.toValue())
	i.fireChange("Parent", parent.toValue())
}

func (i *instance) fireAtAncestors(parent *instance, childSignal, descendantSignal string) {
	if parent != nil {
		parent.fire(childSignal, i.value)
	}
	for ancestor := parent; ancestor != nil; ancestor = ancestor.parent {
		if ancestor.signals[descendantSignal] != nil {
			for _, moved := range append([]*instance{i}, i.listDescendants()...) {
				ancestor.fire(descendantSignal, moved.value)
			}
		}
	}
}

func (i *instance) destroy() {
	for _, target := range append([]*instance{i}, i.listDescendants()...) {
		if target.isDestroyed {
			continue
		}
		target.isDestroyed = true
		target.fire("Destroying")
		target.setParent(nil)
		for _, e := range target.signals {
			for _, c := range e.connections {
				c.disconnect()
			}
		}
	}
}

func (i *instance) clone(f *luau.Frame) *instance {
	copies := map[*instance]*instance{}
	for _, original := range append([]*instance{i}, i.listDescendants()...) {
		f.ChargeMemory(instanceBytes)
		duplicate := i.server.newInstance(original.className, original.name)
		duplicate.node, duplicate.isExpanded, duplicate.tags = original.node, true, slices.Clone(original.tags)
		if original.properties != nil {
			duplicate.properties = original.properties.Clone()
		}
		if original.attributes != nil {
			duplicate.attributes = original.attributes.Clone()
		}
		if parent := copies[original.parent]; parent != nil {
			duplicate.parent, parent.children = parent, append(parent.children, duplicate)
		}
		copies[original] = duplicate
	}
	return copies[i]
}
