package wire

import (
	"runtime"
	"sync"

	"google.golang.org/grpc/mem"
)

// Outgoing is a message for SendMsg whose size is known, and whose sender may need to know when gRPC no
// longer holds its bytes. The codec does not keep the Outgoing.
type Outgoing struct {
	Message Encodable
	// Size is Message.SizeVT().
	Size int
	// Release, if set, is called once: when the bytes have been written or discarded, or else at the first
	// garbage collection after their connection has closed.
	Release func()
}

// Encodable is a message with vtprotobuf's encoder.
type Encodable interface {
	Sized
	MarshalToSizedBufferVT([]byte) (int, error)
}

func (o *Outgoing) marshal() (mem.BufferSlice, error) {
	if o.Release == nil && mem.IsBelowBufferPoolingThreshold(o.Size) {
		buf := make([]byte, o.Size)
		_, err := o.Message.MarshalToSizedBufferVT(buf)
		return mem.BufferSlice{mem.SliceBuffer(buf)}, err
	}
	pool := bufferPool
	if o.Release != nil {
		notifying := &notifyingPool{BufferPool: bufferPool, release: sync.OnceFunc(o.Release)}
		notifying.cleanup = runtime.AddCleanup(notifying, func(release func()) { release() }, notifying.release)
		pool = notifying
	}
	buf := bufferPool.Get(o.Size)
	_, err := o.Message.MarshalToSizedBufferVT(*buf)
	return mem.BufferSlice{mem.NewBuffer(buf, pool)}, err
}

// notifyingPool reports the return of one buffer. gRPC does not return those of a connection that fails.
type notifyingPool struct {
	mem.BufferPool
	release func()
	cleanup runtime.Cleanup
}

func (p *notifyingPool) Put(buf *[]byte) {
	p.cleanup.Stop()
	p.release()
	p.BufferPool.Put(buf)
}
