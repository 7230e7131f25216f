package luau

import "github.com/playshard/playshard/luau/internal/syntax"

// A suspended coroutine's goroutine takes several times the memory of its frames. If the Go stack holds nothing that the frames
// lack, Frame.YieldDetached unwinds it and releases the goroutine. That is so when each active call is the first thing that
// its instruction evaluates, as in `task.wait(1)`, `local elapsed = task.wait(1)` or `while task.wait(1) do`.

// resumePoint is such an instruction, and its call.
type resumePoint struct {
	instruction *instruction
	site        *callSite
}

var errDetaching = &Error{Kind: threadUnwinding}

// addResumePoint records in as a resume point if node, which is its operand a, is a call. It returns in.
func (c *compiler) addResumePoint(in *instruction, node syntax.Expression) *instruction {
	if call, isCall := removeGroups(node).(*syntax.Call); isCall {
		site := c.callSites[call]
		c.resumePoints = append(c.resumePoints, resumePoint{in, site})
		site.position.resumeNumber = int32(len(c.resumePoints))
	}
	return in
}

// YieldDetached yields no values, and returns finish(f) once the coroutine is resumed. The GoFunction must return that result
// at once, and must have no deferred call: the coroutine may give up its goroutine, and then YieldDetached does not return.
// It is slower than Yield, and suits long waits.
func (f *Frame) YieldDetached(finish GoFunction) []Value {
	t := f.thread
	canDetach := t.IsYieldable()
	for caller := f.caller; canDetach && caller != &t.base; caller = caller.caller {
		canDetach = caller.function.prototype != nil && caller.resumeNumber > 0
		f.vm.stepsLeft--
	}
	if !canDetach {
		f.Yield()
		return finish(f)
	}
	t.top, t.finishYield, t.isRetained = f, finish, true
	panic(errDetaching)
}

// continueDetached finishes the calls that were active at YieldDetached, from the innermost out.
func (t *Thread) continueDetached() (results []Value, err *Error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err, t.callbackDepth = convertPanic(recovered), 0
		}
	}()
	f, finish := t.top, t.finishYield
	t.finishYield = nil
	for results = finish(f); f.caller != &t.base; {
		f = f.caller
		results = f.continueAfterCall(results)
	}
	return results, nil
}

// continueAfterCall runs the rest of the Luau function of f, given the results of the call at its resume point.
func (f *Frame) continueAfterCall(results []Value) []Value {
	point := f.function.prototype.resumePoints[f.resumeNumber-1]
	in, result := *point.instruction, point.site.selectResults(f, results)
	in.a.evaluate = func(*Frame) Value { return result }
	return f.expandResult(f.execute(&in))
}
