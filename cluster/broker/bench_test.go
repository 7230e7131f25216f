package broker

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestWarmAdmissionDoesNotAllocate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newFixture(t), newCharge(unlimited, unlimited)
		c.Space.Universe = 1 << 40
		require.Nil(t, r.admitCall(0, c))
		for _, c.Kind = range []pb.Kind{pb.Kind_HASH_MAP, pb.Kind_SORTED_MAP} {
			assert.Zero(t, testing.AllocsPerRun(1000, func() {
				if rejection, decided := r.limiters[0].TryAdmit(&c); rejection != nil || !decided {
					t.Error("the call was not admitted")
				}
			}))
		}
	})
}

func BenchmarkTryAdmit(b *testing.B) {
	for _, count := range []int{1, 1 << 20} {
		b.Run("keys="+strconv.Itoa(count), func(b *testing.B) {
			keys := make([]string, count)
			for i := range keys {
				keys[i] = "player:" + strconv.Itoa(i)
			}
			r, c := &fixture{t: b}, newCharge(unlimited, unlimited)
			r.start(time.Now)
			b.ReportAllocs()
			for i := 0; b.Loop(); i = (i + 1) % count {
				c.Key, c.Partition = keys[i], uint32(i%64)
				if rejection := r.admitCall(0, c); rejection != nil {
					b.Fatal(rejection)
				}
			}
		})
	}
}
