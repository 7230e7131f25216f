package game

import "slices"

// Label says where calls come from. It identifies a call site across the runs of one source.
type Label struct {
	// Name is how a report refers to the site.
	Name              string
	Method, Structure string
	// Script and Line are the user's code, for a source that runs scripts.
	Script string
	Line   int
	// LibraryScript and LibraryLine are the library code that made the call, if any did.
	LibraryScript string
	LibraryLine   int
	// Ordinal is free for the source to use.
	Ordinal int
}

// CallSite is a Label that a game has registered. Calls are counted by site, so their number must be bounded.
type CallSite struct {
	Label
	// Index is the position in Game.CallSites.
	Index int
}

// GetCallSite returns the site that has label, and registers it on first use.
func (g *Game) GetCallSite(label Label) *CallSite {
	site := g.sitesByLabel[label]
	if site == nil {
		site = &CallSite{label, len(g.sites)}
		g.sites, g.sitesByLabel[label] = append(g.sites, site), site
	}
	return site
}

// CallSites returns the sites in order of registration.
func (g *Game) CallSites() []*CallSite { return g.sites }

// ScriptError is an error that ended threads of a script.
type ScriptError struct {
	Script  string `json:"script"`
	Line    int    `json:"line"`
	Message string `json:"message"`
	Count   int64  `json:"count"`
}

// Diagnostics is what a source adds to the report, besides its calls.
type Diagnostics struct {
	ScriptErrors []ScriptError
	Notes        []string
}

// ReportScriptError counts an error. The errors of one line share the message of the first.
func (g *Game) ReportScriptError(script string, line int, message string) {
	known := g.diagnostics.ScriptErrors
	if index := slices.IndexFunc(known, func(e ScriptError) bool { return e.Line == line && e.Script == script }); index >= 0 {
		known[index].Count++
		return
	}
	g.diagnostics.ScriptErrors = append(g.diagnostics.ScriptErrors, ScriptError{script, line, message, 1})
}

// AddNote adds a sentence to the report's notes, once.
func (g *Game) AddNote(note string) {
	if !slices.Contains(g.diagnostics.Notes, note) {
		g.diagnostics.Notes = append(g.diagnostics.Notes, note)
	}
}
