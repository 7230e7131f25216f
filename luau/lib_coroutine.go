package luau

func newCoroutineLibrary() *Table {
	return newLibrary(map[string]GoFunction{
		"close":       coroutineClose,
		"create":      func(f *Frame) []Value { return f.returnValue(f.createCoroutine().Value()) },
		"isyieldable": func(f *Frame) []Value { return f.returnBool(f.thread.IsYieldable()) },
		"resume":      coroutineResume,
		"running":     coroutineRunning,
		"status":      func(f *Frame) []Value { return f.returnValue(String(string(f.checkThread().status))) },
		"wrap":        coroutineWrap,
		"yield":       func(f *Frame) []Value { return f.yield(f.Arguments()) },
	}, nil)
}

func (f *Frame) checkThread() *Thread { return f.CheckType(1, TypeThread).AsThread() }

func (f *Frame) createCoroutine() *Thread {
	body := f.CheckType(1, TypeFunction)
	f.ChargeMemory(objectBytes)
	return f.vm.makeCoroutine(body, f.thread.environment)
}

// resumeCatching returns a RuntimeError of t, and raises any other kind.
func (f *Frame) resumeCatching(t *Thread, arguments []Value) ([]Value, *Error) {
	results, err := t.resume(arguments)
	if err != nil {
		if err.Kind != RuntimeError {
			panic(err)
		}
		f.vm.stepsLeft -= errorSteps
	}
	return results, err
}

func coroutineResume(f *Frame) []Value {
	results, err := f.resumeCatching(f.checkThread(), f.Arguments()[1:])
	if err != nil {
		return f.Return(Boolean(false), err.Value)
	}
	return f.joinResults([]Value{Boolean(true)}, results)
}

func coroutineWrap(f *Frame) []Value {
	t := f.createCoroutine()
	return f.returnValue(f.newGoClosure("", func(f *Frame) []Value {
		results, err := f.resumeCatching(t, f.Arguments())
		if err == nil {
			return f.Return(results...)
		}
		if text, ok := toText(err.Value); ok {
			panic(f.Errorf("%s", text))
		}
		panic(f.NewError(err.Value))
	}, t.Value()))
}

func coroutineRunning(f *Frame) []Value {
	if f.thread.isMain {
		return f.returnValue(Nil)
	}
	return f.returnValue(f.thread.Value())
}

func coroutineClose(f *Frame) []Value {
	t := f.checkThread()
	if err := t.Close(); err != nil {
		panic(f.Errorf("%v", err))
	}
	f.ChargeSteps(errorSteps)
	failure := t.failure
	if t.failure, t.top = nil, &t.base; failure != nil {
		return f.Return(Boolean(false), failure.Value)
	}
	return f.returnBool(true)
}
