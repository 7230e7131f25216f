package traffic

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/playshard/playshard/test/faults/model"
)

// verbMixes lists each verb as often as it is to be drawn.
var verbMixes = map[model.Kind][]model.Verb{
	model.HashMap:   {model.Get, model.Get, model.Get, model.Set, model.Set, model.Set, model.Set, model.Increment, model.Remove},
	model.SortedMap: {model.Get, model.Get, model.Range, model.Range, model.Size, model.Set, model.Set, model.Set, model.Increment, model.Remove},
	model.Queue:     {model.Add, model.Add, model.Add, model.Read, model.Read, model.Discard, model.Discard, model.Size},
	model.Lock:      {model.Get, model.Acquire, model.Renew, model.Renew, model.Release, model.Release},

	model.DataStore:    {model.Get, model.Get, model.Size, model.Set, model.Set, model.Set, model.Increment, model.Remove},
	model.OrderedStore: {model.Get, model.Range, model.Range, model.Set, model.Set, model.Set, model.Increment, model.Remove},
}

// ledgerVerbs has, by kind, a write whose every effect is still visible at the end.
var ledgerVerbs = map[model.Kind]model.Verb{
	model.Queue: model.Add, model.HashMap: model.Increment, model.DataStore: model.Increment, model.OrderedStore: model.Increment,
}

// allKeys has the keys of a structure that has several. The others use only the first.
var allKeys = []string{"a", "b", "c"}

// shortTTLsMs end while an object is in use, during a failover, or after a clock fault.
var shortTTLsMs = []int64{5, 50, 200, 1500, 10_000}

// newUniqueWrite returns a write whose effect differs from that of any other serial.
func newUniqueWrite(kind model.Kind, verb model.Verb, serial int64) model.Input {
	in := model.Input{Verb: verb, Key: allKeys[0]}
	if verb == model.Increment {
		in.Delta = serial
	}
	if verb != model.Increment || kind == model.SortedMap {
		in.Value = strconv.FormatInt(serial, 10)
	}
	return in
}

// generator draws one caller's inputs for one object, from that caller's earlier responses.
type generator struct {
	object   model.Object
	keys     []string
	isREST   bool
	random   *rand.Rand
	newValue func() string

	versions  map[string]uint64
	versionID string // Of a standard store.
	readID    string
	token     uint64
	nextPage  model.Input
}

// drawInputs returns one input, or a batch of them.
func (g *generator) drawInputs() []model.Input {
	verb := pickRandom(g.random, verbMixes[g.object.Kind])
	for g.isREST && !hasRESTRoute(verb) {
		verb = pickRandom(g.random, verbMixes[g.object.Kind])
	}
	if g.object.Kind == model.Lock {
		return []model.Input{g.drawLockInput(verb)}
	}
	isMap := g.object.Kind == model.HashMap || g.object.Kind == model.SortedMap
	if isMap && len(g.keys) > 1 && (verb == model.Get || verb == model.Set) && g.isOneIn(3) {
		var batch []model.Input
		for _, index := range g.random.Perm(len(g.keys))[:2+g.random.IntN(len(g.keys)-1)] {
			batch = append(batch, g.drawInput(verb, g.keys[index]))
		}
		if !g.isREST || !slices.ContainsFunc(batch, requiresAbsence) { // A REST batch cannot require that.
			return batch
		}
	}
	return []model.Input{g.drawInput(verb, pickRandom(g.random, g.keys))}
}

func requiresAbsence(in model.Input) bool { return in.IfVersion != nil && *in.IfVersion == 0 }

func (g *generator) drawInput(verb model.Verb, key string) model.Input {
	kind, in := g.object.Kind, model.Input{Verb: verb}
	if verb == model.Discard && g.readID == "" {
		in.Verb = model.Read
	}
	switch in.Verb {
	case model.Get:
		in.Key = key
	case model.Set:
		in.Key, in.Rank, in.TTLMs = key, g.drawRank(), g.drawTTLMs()
		if kind != model.OrderedStore { // Its values are ranks.
			in.Value = g.newValue()
		}
		g.maybeAddCondition(&in)
	case model.Increment:
		in.Key, in.Delta, in.TTLMs = key, 1, g.drawTTLMs()
		if kind == model.SortedMap {
			in.Value = g.newValue()
		}
	case model.Remove:
		if in.Key = key; kind != model.OrderedStore && (g.versions[key] != 0 || g.versionID != "") {
			g.maybeAddCondition(&in)
		}
	case model.Range:
		if kind == model.OrderedStore {
			in = g.drawPage()
		}
	case model.Add:
		in.Value, in.Rank, in.TTLMs = g.newValue(), g.drawRank(), g.drawTTLMs()
	case model.Read:
		in.Count, in.AllOrNothing, in.TTLMs = 1+g.random.IntN(3), g.isOneIn(4), g.drawTTLMs()
		if g.isOneIn(8) {
			in.WaitMs = 50
		}
	case model.Discard:
		in.ReadID, g.readID = g.readID, ""
	case model.Size:
		in.OnlyVisible = kind == model.Queue && g.isOneIn(2)
	}
	return in
}

// drawLockInput uses the caller's latest token, which may no longer hold the lock.
func (g *generator) drawLockInput(verb model.Verb) model.Input {
	in := model.Input{Verb: verb, Key: g.keys[0]}
	switch {
	case verb == model.Get:
		return in
	case verb == model.Acquire || g.token == 0:
		in.Verb, in.Value = model.Acquire, g.newValue()
	default:
		in.IfVersion = new(g.token)
	}
	if in.Verb != model.Release {
		in.TTLMs = pickRandom(g.random, []int64{50, 200, 500, 1500})
	}
	return in
}

func (g *generator) drawPage() model.Input {
	if g.nextPage.Page != nil {
		return g.nextPage
	}
	return model.Input{Verb: model.Range, Count: 1 + g.random.IntN(len(g.keys)), Descending: g.isOneIn(2)}
}

// observeOutput keeps the versions, tokens and ids of a response for later inputs.
func (g *generator) observeOutput(in model.Input, out model.Output) {
	switch in.Verb {
	case model.Get, model.Set, model.Increment:
		g.versions[in.Key], g.versionID = out.Version, out.ID
	case model.Range:
		if g.nextPage, g.nextPage.Page = in, nil; out.PageToken != "" && len(out.Items) > 0 {
			g.nextPage.Page = &model.Page{Token: out.PageToken, After: out.Items[len(out.Items)-1]}
		}
	case model.Acquire:
		g.token = cmp.Or(out.Version, g.token)
	case model.Renew, model.Release:
		if out.Conflict {
			g.token = 0
		}
	}
	for _, item := range out.Items {
		g.versions[item.Key] = item.Version
	}
	if out.ReadID != "" {
		g.readID = out.ReadID
	}
}

func isOrdered(kind model.Kind) bool {
	return kind == model.SortedMap || kind == model.Queue || kind == model.OrderedStore
}

func (g *generator) drawRank() float64 {
	if isOrdered(g.object.Kind) {
		return float64(g.random.IntN(2))
	}
	return 0
}

func (g *generator) drawTTLMs() int64 {
	if !g.object.Kind.IsDurable() && g.isOneIn(4) {
		return pickRandom(g.random, shortTTLsMs)
	}
	return 0
}

// maybeAddCondition makes every other write depend on the version that the caller last saw.
func (g *generator) maybeAddCondition(in *model.Input) {
	switch {
	case g.isOneIn(2):
	case g.object.Kind == model.DataStore:
		in.IfID = new(g.versionID)
	default:
		in.IfVersion = new(g.versions[in.Key])
	}
}

func (g *generator) isOneIn(n int) bool { return g.random.IntN(n) == 0 }

func pickRandom[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
