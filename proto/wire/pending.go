package wire

// pendingCalls holds the callbacks of the requests that have no response. A request's id is its index + 1, and is
// reused after its response.
type pendingCalls[A any] struct {
	callbacks []func(A, error)
	free      []uint64
}

func (w *pendingCalls[A]) addCallback(done func(A, error)) (id uint64) {
	if last := len(w.free) - 1; last >= 0 {
		id, w.free = w.free[last], w.free[:last]
		w.callbacks[id-1] = done
		return id
	}
	w.callbacks = append(w.callbacks, done)
	return uint64(len(w.callbacks))
}

// takeCallback returns nil if no request has the id.
func (w *pendingCalls[A]) takeCallback(id uint64) (done func(A, error)) {
	if id == 0 || id > uint64(len(w.callbacks)) || w.callbacks[id-1] == nil {
		return nil
	}
	done, w.callbacks[id-1], w.free = w.callbacks[id-1], nil, append(w.free, id)
	return done
}

func (w *pendingCalls[A]) getCount() int { return len(w.callbacks) - len(w.free) }

func (w *pendingCalls[A]) failAll(err error) {
	var none A
	for _, done := range w.callbacks {
		if done != nil {
			done(none, err)
		}
	}
}
