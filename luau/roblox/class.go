package roblox

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

// Prefixes of the keys of instance.signals that are no member's name.
const (
	propertySignalPrefix  = "property:"
	attributeSignalPrefix = "attribute:"
)

type (
	methods    = map[string]binding.Method[*instance]
	properties = map[string]binding.Property[*instance]
)

// class has the members of a class of instance, in addition to those of Instance.
type class struct {
	// ancestors are the other classes for which IsA holds.
	ancestors []string
	methods   methods
	// computed are read-only properties, and defaults the initial values of writable ones.
	computed properties
	defaults map[string]luau.Value
	events   []string
	// isComplete means that any other member is an error. Otherwise it is a stub.
	isComplete bool

	functions map[string]luau.Value
}

var (
	instanceClass = binding.NewClass[*instance]("Instance", "Instance")
	classes       = map[string]*class{}
	unknownClass  = &class{}
	commonEvents  = []string{"AncestryChanged", "AttributeChanged", "Changed", "ChildAdded", "ChildRemoved", "DescendantAdded", "DescendantRemoving", "Destroying"}
)

// deprecatedMethodNames maps the names that older scripts use to the current ones.
var deprecatedMethodNames = map[string]string{
	"children": "GetChildren", "clone": "Clone", "destroy": "Destroy", "findFirstChild": "FindFirstChild", "getChildren": "GetChildren",
	"isA": "IsA", "isDescendantOf": "IsDescendantOf", "remove": "Remove",
}

func defineClass(name string, c class) {
	c.functions = map[string]luau.Value{}
	for methodName, method := range c.methods {
		c.functions[methodName] = instanceClass.NewMethod(methodName, method)
	}
	classes[name] = &c
}

func getClass(name string) *class {
	if c := classes[name]; c != nil {
		return c
	}
	return unknownClass
}

func (i *instance) isA(className string) bool {
	return className == i.className || className == "Instance" || className == "Object" || slices.Contains(i.class.ancestors, className)
}

// getMember resolves a name that Instance itself does not have.
func getMember(f *luau.Frame, i *instance, name string) luau.Value {
	if function, ok := i.class.functions[name]; ok {
		return function
	} else if compute := i.class.computed[name]; compute != nil {
		return compute(f, i)
	} else if value := getField(i.properties, name); !value.IsNil() {
		return value
	} else if value, ok := i.class.defaults[name]; ok {
		return value
	}
	if slices.Contains(i.class.events, name) || slices.Contains(commonEvents, name) {
		return i.getSignal(name).value
	}
	switch child := i.findChild(name); {
	case child != nil:
		return child.value
	case i == i.server.root && isServiceName(name):
		return i.server.getService(name).value
	case name == "Archivable":
		return luau.Boolean(true)
	case i.class.isComplete:
		panic(f.Errorf("%s is not a valid member of %s %q", name, i.className, i.getFullName()))
	}
	return newStub(f, i.className, name)
}

func isServiceName(name string) bool {
	return strings.HasSuffix(name, "Service") || slices.Contains([]string{"Players", "ReplicatedStorage", "ServerStorage", "Workspace"}, name)
}

func setMember(f *luau.Frame) []luau.Value {
	i, name, value := instanceClass.Check(f, 1), f.CheckString(2), f.Argument(3)
	_, isWritable := i.class.defaults[name]
	switch {
	case name == "Parent":
		assignParent(f, i, 3)
	case name == "Name":
		if previous := i.name; previous != f.CheckString(3) {
			i.name = f.CheckString(3)
			i.fireChange(name, value)
		}
	case name == "ClassName" || i.class.computed[name] != nil:
		panic(f.Errorf("Unable to assign property %s. Property is read only", name))
	case i.class.isComplete && !isWritable && name != "Archivable":
		panic(f.Errorf("%s is not a valid member of %s %q", name, i.className, i.getFullName()))
	default:
		if isWritable && name == "Value" {
			value = convertValue(f, i.className)
		}
		isDefault := isWritable && getField(i.properties, name).IsNil() && luau.RawEqual(value, i.class.defaults[name])
		if f.ChargeMemory(64); !isDefault && setField(&i.properties, name, value) {
			i.fireChange(name, value)
		}
	}
	return nil
}

// convertValue returns the third argument as the Value of a value object.
func convertValue(f *luau.Frame, className string) luau.Value {
	switch className {
	case "IntValue":
		return luau.Number(math.Round(f.OptionalNumber(3, 0)))
	case "NumberValue":
		return luau.Number(f.OptionalNumber(3, 0))
	case "StringValue":
		return luau.String(f.CheckString(3))
	case "BoolValue":
		return luau.Boolean(f.Argument(3).IsTruthy())
	}
	return f.Argument(3)
}

// assignParent makes the argument at position the parent of i. A stub counts as nil.
func assignParent(f *luau.Frame, i *instance, position int) {
	var parent *instance
	if !f.Argument(position).IsNil() && !isStub(f.Argument(position)) {
		parent = instanceClass.Check(f, position)
	}
	for ancestor := parent; ancestor != nil; ancestor = ancestor.parent {
		if f.ChargeSteps(4); ancestor == i {
			panic(f.Errorf("Attempt to set parent of %s to %s would result in circular reference", i.name, parent.name))
		}
	}
	if i.isDestroyed && parent != nil || i.user != nil || i == i.server.root {
		panic(f.Errorf("The Parent property of %s is locked", i.name))
	}
	if i.parent != nil {
		f.ChargeSteps(len(i.parent.children) / 16)
	}
	i.setParent(parent)
}

func init() {
	common := maps.Clone(treeMethods)
	maps.Copy(common, attributeMethods)
	for _, name := range []string{"AddTag", "GetTags", "HasTag", "RemoveTag"} {
		common[name] = forwardTagMethod(name, common[name])
	}
	for alias, name := range deprecatedMethodNames {
		common[alias] = common[name]
	}
	instanceClass.Define(binding.Members[*instance]{
		Methods: common,
		Properties: properties{
			"Name":      func(_ *luau.Frame, i *instance) luau.Value { return luau.String(i.name) },
			"ClassName": func(_ *luau.Frame, i *instance) luau.Value { return luau.String(i.className) },
			"Parent":    func(_ *luau.Frame, i *instance) luau.Value { return i.parent.toValue() },
		},
		GetOther: getMember,
		Metamethods: map[string]luau.GoFunction{
			"__newindex": setMember,
			"__tostring": func(f *luau.Frame) []luau.Value { return f.Return(luau.String(instanceClass.Check(f, 1).name)) },
		},
	})
	defineClass("Folder", class{isComplete: true})
	defineClass("ServerScriptService", class{isComplete: true})
	defineClass("ModuleScript", class{ancestors: []string{"LuaSourceContainer"}, isComplete: true})
	for _, name := range []string{"Script", "LocalScript"} {
		defineClass(name, class{
			ancestors: []string{"Script", "BaseScript", "LuaSourceContainer"}, isComplete: true,
			defaults: map[string]luau.Value{"Disabled": luau.Boolean(false), "Enabled": luau.Boolean(true)},
		})
	}
	for name, initial := range map[string]luau.Value{
		"IntValue": luau.Number(0), "NumberValue": luau.Number(0), "StringValue": luau.String(""), "BoolValue": luau.Boolean(false),
		"ObjectValue": luau.Nil, "Vector3Value": luau.Vector{}.Value(), "CFrameValue": luau.Nil, "Color3Value": luau.Nil,
	} {
		defineClass(name, class{ancestors: []string{"ValueBase"}, defaults: map[string]luau.Value{"Value": initial}, isComplete: true})
	}
}
