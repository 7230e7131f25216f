package roblox

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
)

// maxListedStubs bounds the names in the report.
const maxListedStubs = 200

// stub stands for any part of the engine that is not emulated. Its members and results are stubs too. It has no JSON
// form, so it cannot be stored.
type stub struct {
	name string
	// isGlobal marks a library such as UDim2, which counts as used once it is indexed.
	isGlobal bool
}

var (
	stubClass = binding.NewClass[stub]("Instance", "stub")

	stubGlobals = strings.Fields(`Axes BrickColor CatalogSearchParams ColorSequence ColorSequenceKeypoint Content Faces Font NumberSequence
		NumberSequenceKeypoint OverlapParams PathWaypoint PhysicalProperties Ray RaycastParams Rect Region3 Region3int16 SharedTable TweenInfo
		UDim UDim2 Vector2int16 Vector3int16`)

	// A stub's name decides what calling it returns: false, nil or an empty array.
	predicateName = regexp.MustCompile(`^(Is|Has|Can|UserOwns|UserHas|PlayerOwns)[A-Z]`)
	searchName    = regexp.MustCompile(`^(FindFirst|Raycast$|GetAttribute$)`)
	listName      = regexp.MustCompile(`^Get(Children|\w*[^s]s$|Parts)`)
)

// newStub returns a stub for a member of owner, and records its use.
func newStub(f *luau.Frame, owner, name string) luau.Value {
	if used := getServer(f).usedStubs; len(used) < maxListedStubs {
		used[owner+"."+name] = true
	}
	return stubClass.New(f, stub{name: name})
}

func isStub(v luau.Value) bool {
	_, ok := stubClass.Get(v)
	return ok
}

func (r *run) reportStubs() {
	if len(r.usedStubs) > 0 {
		r.game.AddNote("The game used these stubs, which do nothing: " + strings.Join(slices.Sorted(maps.Keys(r.usedStubs)), ", ") + ".")
	}
}

func callStub(f *luau.Frame) []luau.Value {
	name := stubClass.Check(f, 1).name
	f.ChargeSteps(20)
	if name == "Wait" || name == "wait" { // A stub's event never fires.
		return newWaiter(f).suspend(f)
	} else if strings.HasSuffix(name, "Async") && f.Thread().IsYieldable() {
		getServer(f).sleep(f, 0)
	}
	switch {
	case predicateName.MatchString(name):
		return returnBoolean(f, false)
	case searchName.MatchString(name):
		return f.Return(luau.Nil)
	case listName.MatchString(name):
		return f.Return(binding.NewRecord(f))
	}
	return stubClass.Return(f, stub{name: "stub"})
}

func init() {
	endIteration := luau.NewFunction("next", doNothing)
	metamethods := map[string]luau.GoFunction{
		"__call":     callStub,
		"__newindex": doNothing,
		"__len":      func(f *luau.Frame) []luau.Value { return f.Return(luau.Integer(0)) },
		"__iter":     func(f *luau.Frame) []luau.Value { return f.Return(endIteration) },
		"__concat": func(f *luau.Frame) []luau.Value {
			text := f.ToString(f.Argument(1)) + f.ToString(f.Argument(2))
			f.ChargeMemory(len(text))
			return f.Return(luau.String(text))
		},
	}
	for _, name := range []string{"__add", "__sub", "__mul", "__div", "__idiv", "__mod", "__pow", "__unm"} {
		metamethods[name] = func(f *luau.Frame) []luau.Value { return stubClass.Return(f, stub{name: "stub"}) }
	}
	stubClass.Define(binding.Members[stub]{
		Metamethods: metamethods,
		GetOther: func(f *luau.Frame, owner stub, name string) luau.Value {
			switch {
			case owner.isGlobal:
				return newStub(f, owner.name, name)
			case name == "Parent": // A loop over the ancestors must end.
				return luau.Nil
			case name == "IsFinished": // So must a loop over pages.
				return luau.Boolean(true)
			case name == "Name":
				return luau.String(owner.name)
			}
			return stubClass.New(f, stub{name: name})
		},
	})
}
