package roblox

import (
	"strings"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/jsonvalue"
)

// module is the state of a ModuleScript that has been required.
type module struct {
	// loader is the thread that runs the module, until it has ended.
	loader   *luau.Thread
	waiters  []waiter
	isLoaded bool
	result   luau.Value
}

// requireFrom is the require of script.
func requireFrom(f *luau.Frame, script *instance) []luau.Value {
	target, _ := instanceClass.Get(f.Argument(1))
	if path, isPath := f.Argument(1).AsString(); isPath {
		target = resolvePath(f, script, path)
	} else if missing, ok := stubClass.Get(f.Argument(1)); ok {
		panic(f.Errorf("cannot require %s: the project has no such ModuleScript", missing.name))
	} else if f.Argument(1).Type() == luau.TypeNumber {
		panic(f.Errorf("cannot require asset %s: only the project's own modules are available", f.Argument(1)))
	}
	if target == nil || target.className != "ModuleScript" || target.node == nil || target.node.Path == "" {
		panic(f.Errorf("Attempted to call require with invalid argument(s)."))
	}
	if target.module == nil {
		target.runModule(f)
	}
	m := target.module
	if m.loader == f.Thread() {
		panic(f.Errorf("Requested module was required recursively: %s", target.getFullName()))
	}
	for m.loader != nil {
		w := newWaiter(f)
		m.waiters = append(m.waiters, w)
		w.suspend(f)
	}
	if !m.isLoaded {
		panic(f.Errorf("Requested module experienced an error while loading: %s", target.getFullName()))
	}
	return f.Return(m.result)
}

// runModule runs the module in the requiring thread, so that its error reaches that thread with its stack.
func (i *instance) runModule(f *luau.Frame) {
	s, m := i.server, &module{loader: f.Thread()}
	i.module = m
	defer func() {
		m.loader = nil
		for _, w := range m.waiters {
			s.deferAction(func() { s.wake(w) })
		}
		m.waiters = nil
	}()
	if i.node.ReadJSON != nil {
		text, err := i.node.ReadJSON()
		if err == nil {
			m.result, err = jsonvalue.Decode(f, text)
		}
		if m.isLoaded = err == nil; err != nil {
			panic(f.Errorf("%s: %v", i.node.Path, err))
		}
		return
	}
	chunk, err := i.node.Compile()
	if err != nil {
		panic(f.NewError(luau.String(err.Error())))
	}
	results := f.Call(s.loadScript(i, chunk))
	if len(results) != 1 {
		panic(f.Errorf("Module code did not return exactly one value: %s", i.getFullName()))
	}
	m.result, m.isLoaded = results[0], true
}

// resolvePath returns the instance that a string passed to require names.
func resolvePath(f *luau.Frame, script *instance, path string) *instance {
	components := strings.Split(path, "/")
	current := script.parent
	switch components[0] {
	case ".", "..":
	case "@self":
		current, components = script, components[1:]
	case "@game":
		current, components = script.server.root, components[1:]
	default:
		panic(f.Errorf("cannot require %q: expected a path that starts with ./, ../, @self/ or @game/", path))
	}
	for _, name := range components {
		if current != nil && name == ".." {
			current = current.parent
		} else if current != nil && name != "." && name != "" {
			current = current.findChild(name)
		}
	}
	if current == nil {
		panic(f.Errorf("cannot require %q from %s: there is no such instance", path, script.getFullName()))
	}
	return current
}
