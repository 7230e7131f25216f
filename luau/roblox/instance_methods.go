package roblox

import (
	"fmt"
	"slices"
	"time"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

// waitForChildWarning is when a WaitForChild without a timeout warns, or returns a stub.
const waitForChildWarning = 5 * time.Second

type matcher func(i *instance, name string) bool

func hasName(i *instance, name string) bool      { return i.name == name }
func hasClassName(i *instance, name string) bool { return i.className == name }

func returnInstances(f *luau.Frame, instances []*instance) []luau.Value {
	return f.Return(binding.NewList(f, instances, (*instance).toValue))
}

func returnBoolean(f *luau.Frame, b bool) []luau.Value { return f.Return(luau.Boolean(b)) }

func newChildSearch(matches matcher) binding.Method[*instance] {
	return func(f *luau.Frame, i *instance) []luau.Value {
		name, candidates := f.CheckString(2), i.getChildren()
		if f.Argument(3).IsTruthy() {
			candidates = i.listDescendants()
		}
		f.ChargeSteps(len(candidates))
		if index := slices.IndexFunc(candidates, func(child *instance) bool { return matches(child, name) }); index >= 0 {
			return f.Return(candidates[index].value)
		}
		return f.Return(luau.Nil)
	}
}

func newAncestorSearch(matches matcher) binding.Method[*instance] {
	return func(f *luau.Frame, i *instance) []luau.Value {
		name := f.CheckString(2)
		return f.Return(i.findAncestor(func(ancestor *instance) bool { return matches(ancestor, name) }).toValue())
	}
}

func waitForChild(f *luau.Frame, i *instance) []luau.Value {
	s, name, hasTimeout := i.server, f.CheckString(2), !f.Argument(3).IsNil()
	deadline := s.game.Now() + toDuration(f.OptionalNumber(3, waitForChildWarning.Seconds()))
	for i.findChild(name) == nil {
		switch {
		case s.game.Now() < deadline:
			w := newWaiter(f)
			s.scheduleTimer(deadline-s.game.Now(), func() { s.wake(w) })
		case hasTimeout:
			return f.Return(luau.Nil)
		case !i.class.isComplete: // The child may be an asset that only the place file has.
			return f.Return(newStub(f, i.className, name))
		default:
			from := s.getOrigin(f.Thread()).location
			s.game.AddNote(fmt.Sprintf("Infinite yield possible in WaitForChild at %s:%d.", from.script, from.line))
		}
		i.getSignal("ChildAdded").wait(f)
	}
	return f.Return(i.findChild(name).value)
}

var treeMethods = methods{
	"FindFirstChild":            newChildSearch(hasName),
	"FindFirstChildOfClass":     newChildSearch(hasClassName),
	"FindFirstChildWhichIsA":    newChildSearch((*instance).isA),
	"FindFirstAncestor":         newAncestorSearch(hasName),
	"FindFirstAncestorOfClass":  newAncestorSearch(hasClassName),
	"FindFirstAncestorWhichIsA": newAncestorSearch((*instance).isA),
	"WaitForChild":              waitForChild,
	"GetChildren":               func(f *luau.Frame, i *instance) []luau.Value { return returnInstances(f, i.getChildren()) },
	"GetDescendants":            func(f *luau.Frame, i *instance) []luau.Value { return returnInstances(f, i.listDescendants()) },
	"GetFullName":               func(f *luau.Frame, i *instance) []luau.Value { return f.Return(luau.String(i.getFullName())) },
	"IsA":                       func(f *luau.Frame, i *instance) []luau.Value { return returnBoolean(f, i.isA(f.CheckString(2))) },
	"Clone":                     func(f *luau.Frame, i *instance) []luau.Value { return f.Return(i.clone(f).value) },
	"IsDescendantOf": func(f *luau.Frame, i *instance) []luau.Value {
		ancestor, _ := instanceClass.Get(f.Argument(2))
		return returnBoolean(f, i.isDescendantOf(ancestor))
	},
	"IsAncestorOf": func(f *luau.Frame, i *instance) []luau.Value {
		descendant, ok := instanceClass.Get(f.Argument(2))
		return returnBoolean(f, ok && descendant.isDescendantOf(i))
	},
	"Destroy": func(f *luau.Frame, i *instance) []luau.Value {
		if i.user != nil {
			return kickPlayer(f, i)
		}
		i.destroy()
		return nil
	},
	"GetActor": newConstantMethod(luau.Nil),
	"Remove": func(f *luau.Frame, i *instance) []luau.Value {
		f.SetIndex(i.value, luau.String("Parent"), luau.Nil)
		return nil
	},
	"ClearAllChildren": func(_ *luau.Frame, i *instance) []luau.Value {
		for _, child := range slices.Backward(slices.Clone(i.getChildren())) {
			child.destroy()
		}
		return nil
	},
	"GetPropertyChangedSignal": func(f *luau.Frame, i *instance) []luau.Value {
		f.ChargeMemory(128)
		return f.Return(i.getSignal(propertySignalPrefix + f.CheckString(2)).value)
	},
}

var attributeMethods = methods{
	"GetAttribute": func(f *luau.Frame, i *instance) []luau.Value {
		return f.Return(getField(i.attributes, f.CheckString(2)))
	},
	"GetAttributes": func(f *luau.Frame, i *instance) []luau.Value {
		if i.attributes == nil {
			return f.Return(binding.NewRecord(f))
		}
		f.ChargeMemory(instanceBytes)
		return f.Return(i.attributes.Clone().Value())
	},
	"SetAttribute": func(f *luau.Frame, i *instance) []luau.Value {
		name, value := f.CheckString(2), f.Argument(3)
		if valueType := value.Type(); valueType == luau.TypeTable || valueType == luau.TypeFunction || valueType == luau.TypeThread {
			panic(f.Errorf("%s is not a supported attribute type", valueType))
		}
		if f.ChargeMemory(64); setField(&i.attributes, name, value) && i.signals != nil {
			i.fire("AttributeChanged", luau.String(name))
			i.fire(attributeSignalPrefix + name)
		}
		return nil
	},
	"GetAttributeChangedSignal": func(f *luau.Frame, i *instance) []luau.Value {
		f.ChargeMemory(128)
		return f.Return(i.getSignal(attributeSignalPrefix + f.CheckString(2)).value)
	},
	"GetTags": func(f *luau.Frame, i *instance) []luau.Value {
		return f.Return(binding.NewList(f, i.tags, luau.String))
	},
	"HasTag": func(f *luau.Frame, i *instance) []luau.Value {
		return returnBoolean(f, slices.Contains(i.tags, f.CheckString(2)))
	},
	"AddTag":    func(f *luau.Frame, i *instance) []luau.Value { return i.setTag(f, f.CheckString(2), true) },
	"RemoveTag": func(f *luau.Frame, i *instance) []luau.Value { return i.setTag(f, f.CheckString(2), false) },
}

// Prefixes of the signals of CollectionService.
const (
	tagAddedPrefix   = "added:"
	tagRemovedPrefix = "removed:"
)

func (i *instance) setTag(f *luau.Frame, tag string, isPresent bool) []luau.Value {
	f.ChargeSteps(len(i.tags))
	if index := slices.Index(i.tags, tag); isPresent && index < 0 {
		i.tags = append(i.tags, tag)
		i.server.getService("CollectionService").fire(tagAddedPrefix+tag, i.value)
	} else if !isPresent && index >= 0 {
		i.tags = slices.Delete(i.tags, index, index+1)
		i.server.getService("CollectionService").fire(tagRemovedPrefix+tag, i.value)
	}
	return nil
}

func init() {
	collectionMethods := methods{
		"GetTagged": func(f *luau.Frame, i *instance) []luau.Value {
			tag, all := f.CheckString(2), i.server.root.listDescendants()
			f.ChargeSteps(len(all))
			return returnInstances(f, slices.DeleteFunc(all, func(other *instance) bool { return !slices.Contains(other.tags, tag) }))
		},
		"GetInstanceAddedSignal": func(f *luau.Frame, i *instance) []luau.Value {
			return f.Return(i.getSignal(tagAddedPrefix + f.CheckString(2)).value)
		},
		"GetInstanceRemovedSignal": func(f *luau.Frame, i *instance) []luau.Value {
			return f.Return(i.getSignal(tagRemovedPrefix + f.CheckString(2)).value)
		},
	}
	defineClass("CollectionService", class{methods: collectionMethods})
}

// forwardTagMethod lets CollectionService:AddTag(instance, tag) and its like reach the method of the instance.
func forwardTagMethod(name string, method binding.Method[*instance]) binding.Method[*instance] {
	return func(f *luau.Frame, i *instance) []luau.Value {
		if i.className != "CollectionService" {
			return method(f, i)
		}
		return f.Call(f.Index(f.CheckAny(2), luau.String(name)), f.Arguments()[1:]...)
	}
}
