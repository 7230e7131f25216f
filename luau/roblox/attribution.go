package roblox

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
)

// A line's calls are counted by structure for the first maxStructuresPerLine structures, and then together.
const (
	maxStructuresPerLine = 16
	otherStructures      = "(other names)"
)

// location is a line of a script. The zero value is no location.
type location struct {
	script string
	line   int
}

// origin says where a thread comes from.
type origin struct {
	// script is the Script from which the thread descends.
	script string
	// location is the user's line that created the thread or its ancestor, if any did.
	location location
}

// attribution maps calls to the lines that cause them.
type attribution struct {
	isLibraryScript map[string]bool
	sites           map[siteKey]map[string]*game.CallSite // The inner key is the structure.
}

type siteKey struct {
	user, library location
	method        string
}

func newAttribution() attribution {
	return attribution{map[string]bool{}, map[siteKey]map[string]*game.CallSite{}}
}

func (r *run) isLibrary(script string) bool {
	isLibrary, isKnown := r.isLibraryScript[script]
	if !isKnown {
		isLibrary = r.project.IsLibrary(script)
		r.isLibraryScript[script] = isLibrary
	}
	return isLibrary
}

// findLocations returns the innermost line of the user's code, and the innermost line of a library that it has called.
// The line that requires a library does not cause what the library does while it loads.
func (r *run) findLocations(stack iter.Seq[luau.StackFrame]) (user, library location) {
	for frame := range stack {
		switch {
		case frame.Script == "" && frame.Function == "require" && library.script != "":
			return location{}, library
		case frame.Script == "":
		case !r.isLibrary(frame.Script):
			return location{frame.Script, frame.Line}, library
		case library.script == "":
			library = location{frame.Script, frame.Line}
		}
	}
	return location{}, library
}

// getOrigin returns the origin of what thread creates now.
func (r *run) getOrigin(thread *luau.Thread) origin {
	user, _ := r.findLocations(thread.Stack())
	inherited := getThreadState(thread).origin
	return origin{inherited.script, cmp.Or(user, inherited.location)}
}

func (r *run) inheritOrigin(parent, child *luau.Thread) {
	state := &threadState{}
	if child.HostData = state; parent != nil {
		state.origin = r.getOrigin(parent)
	}
}

// getCallSite returns the site of a call that the running thread makes on a handle. The user's line is the first that
// exists of: the one on the stack, the one that created the thread, and the one that created the handle.
func (r *run) getCallSite(f *luau.Frame, method string, h handle) *game.CallSite {
	user, library := r.findLocations(f.Thread().Stack())
	key := siteKey{cmp.Or(user, getThreadState(f.Thread()).location, h.createdAt, library), library, method}
	sites, structure := r.sites[key], h.name
	if sites == nil {
		sites = map[string]*game.CallSite{}
		r.sites[key] = sites
	}
	if sites[structure] == nil && len(sites) >= maxStructuresPerLine {
		structure = otherStructures
	}
	if sites[structure] == nil {
		name := fmt.Sprintf("%s:%d, %s on %s", key.user.script, key.user.line, method, structure)
		if library.script != "" && library != key.user {
			name += fmt.Sprintf(" (through %s:%d)", library.script, library.line)
		}
		sites[structure] = r.game.GetCallSite(game.Label{
			Name: name, Method: method, Structure: structure, Script: key.user.script, Line: key.user.line, LibraryScript: library.script, LibraryLine: library.line,
		})
	}
	return sites[structure]
}
