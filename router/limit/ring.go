package limit

// ring is a FIFO queue with stable positions. Its items are at positions [head, tail), modulo 2^32.
type ring[T any] struct {
	items      []T // Its length is zero or a power of two.
	head, tail uint32
}

func (r *ring[T]) len() int { return int(r.tail - r.head) }

func (r *ring[T]) at(position uint32) *T { return &r.items[position&uint32(len(r.items)-1)] }

func (r *ring[T]) push(item T) (position uint32) {
	if r.len() == len(r.items) {
		r.resize(max(2*len(r.items), 2))
	}
	*r.at(r.tail) = item
	r.tail++
	return r.tail - 1
}

// shrinkBuffer reallocates the ring if it is less than a quarter full.
func (r *ring[T]) shrinkBuffer() {
	size := len(r.items)
	for size > 2 && r.len() < size/4 {
		size /= 2
	}
	if size < len(r.items) {
		r.resize(size)
	}
}

func (r *ring[T]) resize(size int) {
	old := *r
	r.items = make([]T, size)
	for i := r.head; i != r.tail; i++ {
		*r.at(i) = *old.at(i)
	}
}
