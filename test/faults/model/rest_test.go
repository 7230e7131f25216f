package model

import "testing"

func (op Op) overREST() Op { op.Output.REST = true; return op }

func TestRESTResponses(t *testing.T) {
	setUntil1500 := newSetOp("a", 1).withTTLAndDeadline(1500)
	requireResults(t, HashMap, map[string]scenario{
		"a truncated deadline": newSequentialScenario(setUntil1500, newGetOp("a", 1).withDeadline(1000).overREST()),
		"an overwrite":         newSequentialScenario(newSetOp("a", 1), newSetOp("b", 2).overREST()),
	}, map[string]scenario{
		"a deadline in another second": newSequentialScenario(setUntil1500, newGetOp("a", 1).withDeadline(2000).overREST()),
		"a truncated deadline on gRPC": newSequentialScenario(setUntil1500, newGetOp("a", 1).withDeadline(1000)),
		"stale read":                   newSequentialScenario(newSetOp("a", 1), newSetOp("b", 2).overREST(), newGetOp("a", 1).overREST()),
	})
	removeExisting, removeAbsent := newRemoveOp().withOverwrite().overREST(), newRemoveOp().overREST()
	requireResults(t, DataStore, map[string]scenario{
		"a tombstone": newSequentialScenario(setRecord("5", "a"), removeExisting, getRecord("", "").overREST(), removeAbsent, getRecord("", "b")),
	}, map[string]scenario{
		"lost write":           newSequentialScenario(setRecord("5", "a"), getRecord("", "").overREST()),
		"remove applied twice": newSequentialScenario(setRecord("5", "a"), removeAbsent),
		"remove of nothing":    newSequentialScenario(removeExisting),
	})
	requireResults(t, OrderedStore, map[string]scenario{
		"no versions": newSequentialScenario(newSetOp("", 0).overREST(), newGetOp("", 0).overREST(), newGetOp("", 7), removeExisting, removeAbsent),
	}, map[string]scenario{
		"no version on gRPC":   newSequentialScenario(newSetOp("", 0).overREST(), newGetOp("", 0)),
		"version unchanged":    newSequentialScenario(newSetOp("", 7), newSetOp("", 0).overREST(), newGetOp("", 7)),
		"remove applied twice": newSequentialScenario(newSetOp("", 7), removeAbsent),
	})
}
