package playshardv1

// MaxBatchKeys bounds the keys of a multi-get or multi-set, whatever a universe's pages may hold.
const MaxBatchKeys = 200

// CheckDistinct rejects two writes to one key, which could apply in either order.
func (r *MultiSetRequest) CheckDistinct() *Error {
	if len(r.Entries) < 2 {
		return nil
	}
	seen := make(map[string]struct{}, min(len(r.Entries), MaxBatchKeys))
	for _, entry := range r.Entries {
		if key := entry.GetKey(); key != "" && !entry.Skip {
			if _, found := seen[key]; found {
				return Invalidf("key %.128q is in the batch twice", key)
			}
			seen[key] = struct{}{}
		}
	}
	return nil
}
