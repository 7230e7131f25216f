// Package admission is the leader's side of the request path. It admits an Op under the request limits,
// submits it to its group, and charges its actual cost.
package admission

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/playshard/playshard/node/concurrency"
	peerv1 "github.com/playshard/playshard/proto/peer/v1"
	pb "github.com/playshard/playshard/proto/playshard/v1"
	"github.com/playshard/playshard/router/limit"
	"github.com/playshard/playshard/router/routing"
)

// waitTimeout bounds an Op's wait for a share of a limit or for a memory allowance.
const waitTimeout = 10 * time.Second

// Observer measures charges. It is called on the request path, from many goroutines, and must not block.
type Observer interface {
	// Spent is called for each charge that is billed, with limits off too.
	Spent(limit.Charge)
	// Throttled is called for each charge that a request limit rejected.
	Throttled(charge limit.Charge, rejection *pb.Error)
}

// Config is what a Controller depends on.
type Config struct {
	Routes  *routing.Routes
	Limiter *limit.Limiter
	// Coordinator grants memory allowances.
	Coordinator peerv1.CoordinatorClient
	Observer    Observer
	// Monotonic is the clock that ages credits.
	Monotonic func() time.Time
	// Tasks runs the Ops that have to wait.
	Tasks *concurrency.Tasks
}

// Controller admits the Ops of the groups that this node leads. It is safe for concurrent use.
type Controller struct {
	cfg          Config
	credits      credits
	transferring []atomic.Bool // By group index.
	partitions   []partitionState
	traffic      trafficSamples
}

// New returns a Controller. It starts no goroutine of its own.
func New(cfg Config) *Controller {
	return &Controller{cfg: cfg, transferring: make([]atomic.Bool, cfg.Routes.MaxGroups()), partitions: make([]partitionState, len(cfg.Routes.Table().GroupOf))}
}

// Execute runs op on a group that this node leads: it admits the Op, submits it, and charges its cost.
func (c *Controller) Execute(op *peerv1.Op, done func(*peerv1.Result)) {
	if a := c.admitOp(op, done); a != nil {
		a.submitToGroup()
	}
}

// admitOp is Execute, but leaves it to the caller to submit a billed Op that is admitted at once.
func (c *Controller) admitOp(op *peerv1.Op, done func(*peerv1.Result)) *admittedOp {
	table := c.cfg.Routes.Table()
	index := table.FindGroup(op)
	group := c.cfg.Routes.GetGroup(index)
	if group == nil || !c.cfg.Routes.IsLeader(index) {
		done(&peerv1.Result{Code: peerv1.Code_NOT_LEADER, Leader: c.cfg.Routes.FindLeader(index)})
		return nil
	}
	if op.Billing == peerv1.Op_FREE {
		group.Submit(op, done)
		return nil
	}
	u, ok := table.Universes[op.Universe]
	if !ok {
		done(peerv1.NewRejectedResult(pb.NoUniverse(op.Universe)))
		return nil
	}
	if u.Restoring { // The entry node may have an older directory.
		done(peerv1.NewRejectedResult(routing.NewRestoringError(op.Universe)))
		return nil
	}
	policy := selectPolicy(op)
	if op.Billing == peerv1.Op_REFUND {
		var charge limit.Charge
		policy.computeMinimumCharge(c, op, &u.Rules[op.Scope], &charge)
		c.revertBilledCharge(charge)
		done(&peerv1.Result{})
		return nil
	}
	state := &c.partitions[op.Partition]
	a := admittedOpPool.Get().(*admittedOp)
	if a.onResult == nil {
		a.onResult = a.finalizeCharge
	}
	a.controller, a.policy, a.state, a.group, a.groupIndex, a.op, a.done = c, policy, state, group, index, op, done
	state.startedCount.Add(1)
	if state.pauseCount.Load() > 0 {
		a.sendResult(&peerv1.Result{Code: peerv1.Code_WRONG_GROUP})
		return nil
	}
	if c.transferring[index].Load() {
		a.sendResult(&peerv1.Result{Code: peerv1.Code_NOT_LEADER})
		return nil
	}
	policy.computeMinimumCharge(c, op, &u.Rules[op.Scope], &a.charge)
	return a.tryAdmit()
}

// admittedOp is a billed Op at its leader.
//
// Ownership: admitOp takes it from admittedOpPool. Exactly one party holds it at a time: admitOp's caller,
// a waiting task, a ReadBatch or the group. sendResult returns it to the pool, so no code uses it afterwards.
type admittedOp struct {
	controller *Controller
	policy     *familyPolicy
	state      *partitionState
	group      routing.Group
	groupIndex int
	op         *peerv1.Op
	charge     limit.Charge
	done       func(*peerv1.Result)
	// firstAllowanceRequest is when the Op first needed more memory allowance.
	firstAllowanceRequest time.Time
	onResult              func(*peerv1.Result) // The method finalizeCharge, bound once.
}

var admittedOpPool = sync.Pool{New: func() any { return new(admittedOp) }}

// tryAdmit returns a if the Op may be submitted now. Otherwise it sends a result or submits the Op later.
func (a *admittedOp) tryAdmit() *admittedOp {
	if a.charge.Units == 0 {
		return a
	}
	rejection, decided := a.controller.cfg.Limiter.TryAdmit(&a.charge)
	switch {
	case !decided:
		a.controller.cfg.Tasks.Go(a.waitForAdmission)
	case rejection != nil:
		a.sendRejection(rejection)
	default:
		return a
	}
	return nil
}

func (a *admittedOp) waitForAdmission() {
	ctx, cancel := context.WithTimeout(a.controller.cfg.Tasks.Context(), waitTimeout)
	defer cancel()
	if rejection := a.controller.cfg.Limiter.Admit(ctx, a.charge); rejection != nil {
		a.sendRejection(rejection)
	} else {
		a.submitToGroup()
	}
}

func (a *admittedOp) submitToGroup() { a.group.Submit(a.op, a.onResult) }

func (a *admittedOp) sendRejection(rejection *pb.Error) {
	if rejection.Throttled() {
		a.controller.cfg.Observer.Throttled(a.charge, rejection)
	}
	a.sendResult(peerv1.NewRejectedResult(rejection))
}

func (a *admittedOp) finalizeCharge(result *peerv1.Result) {
	if result.Code == peerv1.Code_NO_ALLOWANCE {
		a.controller.cfg.Tasks.Go(func() { a.requestAllowance(result) })
		return
	}
	a.policy.finalizeCharge(a, result)
}

// sendResult ends the admission, which must not be touched afterwards.
func (a *admittedOp) sendResult(result *peerv1.Result) {
	a.state.finishedCount.Add(1)
	done := a.done
	*a = admittedOp{onResult: a.onResult}
	admittedOpPool.Put(a)
	done(result)
}
