package roblox

import (
	"time"

	"github.com/playshard/playshard/load/game"
	"github.com/playshard/playshard/luau"
	"github.com/playshard/playshard/luau/roblox/internal/binding"
	"github.com/playshard/playshard/luau/roblox/internal/jsonvalue"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// handle is what all handles of a store have.
type handle struct {
	name string
	// createdAt is the user's line that created the handle, if any did.
	createdAt location
}

func newHandle(f *luau.Frame, name string) handle {
	return handle{name, getServer(f).getOrigin(f.Thread()).location}
}

func getUniverse(f *luau.Frame) int64 { return getServer(f).game.Universe }

// pendingCall is a call whose thread waits for it.
type pendingCall struct {
	server    *server
	waiter    waiter
	startTime time.Duration
	// reply is the result, or with isRead the read of an update. It is valid until the thread next yields.
	reply  *pb.Reply
	isRead bool
	commit *pb.Call
}

func newPendingCall(f *luau.Frame) *pendingCall {
	return &pendingCall{server: getServer(f), waiter: newWaiter(f), startTime: getServer(f).game.Now()}
}

func (p *pendingCall) deliver(reply *pb.Reply, isRead bool) {
	// A cached or locally rejected call takes a frame. Otherwise a loop of them would keep a virtual clock from advancing.
	if g := p.server.game; !isRead && g.Now() == p.startTime {
		kept := reply.CloneVT()
		g.After(frameTime, func() { p.deliver(kept, false) })
		return
	}
	p.reply, p.isRead, p.commit = reply, isRead, nil
	p.server.runEvent(func() {
		if !isRead {
			p.server.addPending(-1)
		}
		p.server.wake(p.waiter)
	})
}

// execute makes a call and suspends the running thread until the reply arrives. The reply is valid until the thread next
// yields. If transform is set, the call is an update, and transform runs in the same thread for each attempt. An error
// that it raises cancels the update.
func execute(f *luau.Frame, call game.Call, transform func(read *pb.Reply) *pb.Call) *pb.Reply {
	p := newPendingCall(f)
	call.Done = func(reply *pb.Reply) { p.deliver(reply, false) }
	if transform != nil {
		call.Transform = func(read *pb.Reply) *pb.Call {
			p.deliver(read, true)
			return p.commit
		}
	}
	return p.waitForReply(f, transform, func() { p.server.stores.Start(call) })
}

// waitForReply calls start, unless the server has crashed, and suspends the running thread until the result is delivered.
func (p *pendingCall) waitForReply(f *luau.Frame, transform func(read *pb.Reply) *pb.Call, start func()) *pb.Reply {
	if p.server.state != serverClosed {
		p.server.addPending(1)
		p.server.callStack.call(start)
	}
	for {
		p.waiter.suspend(f)
		if reply := p.reply; reply != nil && !p.isRead {
			return reply
		} else if reply != nil {
			p.reply, p.commit = nil, transform(reply)
		}
		p.waiter = newWaiter(f)
	}
}

// callWithoutYield calls its first argument, which may not yield.
var callWithoutYield = luau.NewFunction("transform", func(f *luau.Frame) []luau.Value {
	return f.CallWithoutYield(f.Argument(1), f.Arguments()[1:]...)
})

// callTransform returns the first three results of the function at position 3.
func callTransform(f *luau.Frame, first, second luau.Value) (results [3]luau.Value, err *luau.Error) {
	values, err := f.ProtectedCall(callWithoutYield, f.Argument(3), first, second)
	copy(results[:], values)
	return results, err
}

func decodeValue(f *luau.Frame, text string) luau.Value {
	value, err := jsonvalue.Decode(f, text)
	if err != nil {
		panic(f.Errorf("Can't parse JSON: %v", err))
	}
	return value
}

// pages is the result of a listing.
type pages struct {
	current luau.Value
	// token is empty on the last page.
	token string
	// fetch returns the page that token starts. It must capture no Luau value.
	fetch func(f *luau.Frame, method, token string) (page luau.Value, nextToken string)
}

var pagesClass = binding.NewClass[*pages]("Instance", "Pages")

// VisitValues implements luau.Referrer.
func (p *pages) VisitValues(visit func(luau.Value)) { visit(p.current) }

// returnPages fetches the first page.
func returnPages(f *luau.Frame, method, token string, fetch func(f *luau.Frame, method, token string) (luau.Value, string)) []luau.Value {
	p := &pages{fetch: fetch}
	p.current, p.token = fetch(f, method, token)
	return pagesClass.Return(f, p)
}

func init() {
	pagesClass.Define(binding.Members[*pages]{
		Properties: map[string]binding.Property[*pages]{
			"IsFinished": func(_ *luau.Frame, p *pages) luau.Value { return luau.Boolean(p.token == "") },
			"Cursor":     func(_ *luau.Frame, p *pages) luau.Value { return luau.String(p.token) },
		},
		Methods: map[string]binding.Method[*pages]{
			"GetCurrentPage": func(f *luau.Frame, p *pages) []luau.Value { return f.Return(p.current) },
			"AdvanceToNextPageAsync": func(f *luau.Frame, p *pages) []luau.Value {
				if p.token == "" {
					panic(f.Errorf("InvalidRequest: No pages to advance to"))
				}
				p.current, p.token = p.fetch(f, "AdvanceToNextPageAsync", p.token)
				return nil
			},
		},
	})
}
