package traffic

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/playshard/playshard/test/faults/model"
)

const auditConcurrency = 32

// AuditMemoryStores reads the objects in memory groups while the callers go on. Call it before a
// clock step that expires them, after which a lost write could no longer be detected.
func (t *Traffic) AuditMemoryStores(ctx context.Context) error {
	return t.auditObjects(ctx, func(kind model.Kind) bool { return !kind.IsDurable() })
}

// Audit stops the callers and reads the objects that they wrote, so that the history must account
// for the final contents of each.
func (t *Traffic) Audit(ctx context.Context) error {
	t.Stop()
	return t.auditObjects(ctx, func(model.Kind) bool { return true })
}

func (t *Traffic) auditObjects(ctx context.Context, includesKind func(model.Kind) bool) error {
	var objects []model.Object
	t.mu.Lock()
	for object := range t.unaudited {
		if includesKind(object.Kind) {
			objects = append(objects, object)
			delete(t.unaudited, object)
		}
	}
	t.mu.Unlock()

	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(auditConcurrency)
	for _, object := range objects {
		readers.Go(func() error {
			for _, in := range getAuditInputs(object) {
				r := request{sender: grpcSender{t.cfg.Clients[0]}, object: object, inputs: []model.Input{in}, isAudit: true}
				if err := t.executeRequest(ctx, r)[0].err; err != nil {
					return err
				}
			}
			return nil
		})
	}
	return readers.Wait()
}

// getAuditInputs returns the calls that read all of an object's contents.
func getAuditInputs(object model.Object) []model.Input {
	switch object.Kind {
	case model.HashMap:
		return []model.Input{{Verb: model.Get, Key: object.Key}}
	case model.Lock, model.DataStore:
		return []model.Input{{Verb: model.Get, Key: allKeys[0]}}
	case model.SortedMap, model.OrderedStore:
		return []model.Input{{Verb: model.Range}}
	default:
		return []model.Input{{Verb: model.Size}, {Verb: model.Read, Count: maxItems}}
	}
}
