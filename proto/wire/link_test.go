package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"

	pb "github.com/playshard/playshard/proto/playshard/v1"
)

func TestUncorkSendsOneFrameInlineUnlessSendLoopIsBusy(t *testing.T) {
	var frameLengths []int
	send := func(replies []*pb.Reply) error {
		frameLengths = append(frameLengths, len(replies))
		return nil
	}
	o := newSendQueue[*pb.Reply]()
	o.corkQueue()
	o.enqueue(new(pb.Reply))
	o.enqueue(new(pb.Reply))
	assert.NoError(t, o.uncorkQueue(send))
	assert.Empty(t, o.notEmpty)

	o.sendMu.Lock()
	o.corkQueue()
	o.enqueue(new(pb.Reply))
	assert.NoError(t, o.uncorkQueue(send))
	assert.Len(t, o.notEmpty, 1)
	assert.Equal(t, []int{2}, frameLengths)
}
