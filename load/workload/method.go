package workload

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/playshard/playshard/proto/method"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Method is what a call does. Every method of the API is one, and so is an update of each kind of structure
// that has a get and a set.
type Method struct {
	// Name is as in a workload file, such as "hashmap.batch_get".
	Name string
	// API is the method that is sent. For an update it is the set.
	API *method.Descriptor
	// Read is the get of an update, and otherwise nil.
	Read *method.Descriptor

	fields protoreflect.FieldDescriptors
}

func (m *Method) String() string { return m.Name }

var kindPrefixes = map[pb.Kind]string{
	pb.Kind_HASH_MAP: "HashMap", pb.Kind_SORTED_MAP: "SortedMap", pb.Kind_QUEUE: "Queue",
	pb.Kind_DATA_STORE: "DataStore", pb.Kind_ORDERED_DATA_STORE: "Ordered",
}

var camelCaseWord = regexp.MustCompile(`[A-Z][a-z0-9]*`)

// deriveName turns HashMapBatchGet into hashmap.batch_get, LockRenew into lock.renew, and the standard data
// store's ListKeys into datastore.list_keys.
func deriveName(d *method.Descriptor) string {
	group := kindPrefixes[d.Kind]
	verb, hasPrefix := strings.CutPrefix(d.Name, group)
	words := camelCaseWord.FindAllString(verb, -1)
	if !hasPrefix && d.Family != method.DataStore && len(words) > 1 {
		group, words = words[0], words[1:]
	}
	return strings.ToLower(group + "." + strings.Join(words, "_"))
}

func newMethod(d *method.Descriptor) *Method {
	return &Method{Name: deriveName(d), API: d, fields: d.NewRequest().ProtoReflect().Descriptor().Fields()}
}

// Methods returns every method, in order of name. The caller must not change the list.
var Methods = sync.OnceValue(func() []*Method {
	var methods []*Method
	for _, d := range method.All() {
		methods = append(methods, newMethod(d))
	}
	for _, set := range methods {
		group, isSet := strings.CutSuffix(set.Name, ".set")
		if get := slices.IndexFunc(methods, func(m *Method) bool { return m.Name == group+".get" }); isSet && get >= 0 {
			methods = append(methods, &Method{Name: group + ".update", API: set.API, Read: methods[get].API, fields: set.fields})
		}
	}
	methods = append(methods, Publish, Subscribe)
	slices.SortFunc(methods, func(a, b *Method) int { return strings.Compare(a.Name, b.Name) })
	return methods
})

// FindMethod returns the method that has name, or nil. Letter case and underscores do not matter.
func FindMethod(name string) *Method {
	for _, m := range Methods() {
		if strings.EqualFold(strings.ReplaceAll(m.Name, "_", ""), strings.ReplaceAll(name, "_", "")) {
			return m
		}
	}
	return nil
}

// findSibling returns the method of m's kind of structure that has this verb, or nil.
func (m *Method) findSibling(verb string) *Method {
	return FindMethod(kindPrefixes[m.API.Kind] + "." + verb)
}

func (m *Method) hasField(names ...protoreflect.Name) bool {
	return slices.ContainsFunc(names, func(name protoreflect.Name) bool { return m.fields.ByName(name) != nil })
}

// IsDurable reports whether the method works on a data store.
func (m *Method) IsDurable() bool { return m.API.Family == method.DataStore }

func (m *Method) hasStructure() bool { return m.hasField(structureFields...) }

func (m *Method) hasKey() bool { return m.hasField("key") || m.isBatch() }

func (m *Method) isBatch() bool { return m.hasField("keys", "entries") }

func (m *Method) hasCount() bool { return m.hasField("count") || m.isBatch() }

func (m *Method) hasTTL() bool { return m.hasField("ttl_ms", "entries") }

// hasValue reports whether the method sends a JSON value.
func (m *Method) hasValue() bool {
	return m.hasField("value", "entries", "message") && m.API.Kind != pb.Kind_ORDERED_DATA_STORE
}

func (m *Method) isIncrement() bool { return m.hasField("delta") }

// createsItem reports whether the method may add an item.
func (m *Method) createsItem() bool {
	return m.API.Writes && m.hasField("value", "entries", "delta") || m.API == method.LockAcquire
}

// removesItem reports whether the method deletes the item at its key.
func (m *Method) removesItem() bool {
	return m.hasKey() && strings.HasSuffix(m.Name, ".remove") || m.API == method.LockRelease
}

func (m *Method) readsKeys() bool { return !m.API.Writes && m.hasKey() }

// readsPage reports whether the method reads a page of a structure.
func (m *Method) readsPage() bool {
	return !m.API.Writes && m.hasField("count") && m.hasStructure() && !m.hasKey()
}

// getHandleField returns the request's field that takes an id from an earlier response, or "".
func (m *Method) getHandleField() protoreflect.Name {
	for _, name := range []protoreflect.Name{"read_id", "id", "token", "version"} {
		if m.API.Writes && !m.createsItem() && m.hasField(name) {
			return name
		}
	}
	return ""
}
