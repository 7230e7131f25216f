package luau

import "unsafe"

// growNext makes f.next exist and have at least registerCount registers, for a call at depth.
func (f *Frame) growNext(registerCount, depth int) *Frame {
	if f.next == nil {
		f.ChargeMemory((depth - f.depth) * frameBytes)
		f.next = &Frame{vm: f.vm, thread: f.thread, caller: f}
	}
	if len(f.next.registers) < max(registerCount, minRegisterCount) {
		f.ChargeMemory(registerCount * valueBytes)
		f.next.registers = make([]Value, max(registerCount, minRegisterCount))
		f.next.segments[registerSegment] = unsafe.Pointer(unsafe.SliceData(f.next.registers))
	}
	return f.next
}

// call calls callee with the arguments in fixed, then those in rest. Only rest may be the result of an earlier call.
func (f *Frame) call(callee Value, fixed, rest []Value) []Value {
	return f.enterCall(callee, fixed, rest).run()
}

// enterCall is the first half of call. It returns the callee's frame, with the arguments in place.
func (f *Frame) enterCall(callee Value, fixed, rest []Value) *Frame {
	fn := callee.asFunction()
	if fn == nil {
		return f.enterCallMetamethod(callee, fixed, rest)
	}
	prototype, argumentCount := fn.prototype, len(fixed)+len(rest)
	registerCount, depth := argumentCount, f.depth+1
	if prototype != nil {
		registerCount, depth = max(registerCount, prototype.registerCount), f.depth+prototype.depth
	}
	if depth > maxCallDepth {
		panic(f.limitError(StackLimitError, "stack overflow"))
	}
	g := f.next
	if g == nil || len(g.registers) < registerCount {
		g = f.growNext(registerCount, depth)
	}
	if len(rest) > 0 {
		f.vm.stepsLeft -= copy(g.registers[len(fixed):], rest) / 4
	}
	for i, v := range fixed {
		g.registers[i].store(v)
	}
	if prototype == nil {
		g.enterGoFunction(fn, argumentCount, depth)
		return g
	}
	g.enterLuauFunction(fn, depth)
	if argumentCount != prototype.parameterCount || prototype.isVariadic {
		g.adjustArguments(argumentCount)
	}
	g.tick(prototype.steps, prototype.line)
	return g
}

func (f *Frame) enterGoFunction(fn *function, argumentCount, depth int) {
	f.vm.stepsLeft -= goCallSteps
	f.function, f.argumentCount, f.depth, f.thread.top = fn, argumentCount, depth, f
}

func (f *Frame) enterLuauFunction(fn *function, depth int) {
	if f.depth = depth; f.function != fn {
		f.function = fn
		f.segments[upvalueSegment] = unsafe.Pointer(unsafe.SliceData(fn.upvalues))
		f.segments[constantSegment] = unsafe.Pointer(unsafe.SliceData(fn.prototype.constants))
	}
}

// run is the second half of call.
func (f *Frame) run() []Value {
	prototype := f.function.prototype
	if prototype == nil {
		return f.function.native.call(f)
	}
	if result := f.execute(prototype.entry); !result.isMultiple() {
		return f.returnValue(result)
	}
	return f.results
}

func (f *Frame) runForFirstResult() Value {
	prototype := f.function.prototype
	if prototype == nil {
		return getOrNil(f.function.native.call(f), 0)
	}
	if result := f.execute(prototype.entry); !result.isMultiple() {
		return result
	}
	return getOrNil(f.results, 0)
}

// adjustArguments sets missing parameters to nil, and moves extra arguments to varargs.
func (f *Frame) adjustArguments(argumentCount int) {
	prototype := f.function.prototype
	for i := argumentCount; i < prototype.parameterCount; i++ {
		f.registers[i] = Value{}
	}
	if prototype.isVariadic {
		f.varargs = append(f.varargs[:0], f.registers[min(prototype.parameterCount, argumentCount):argumentCount]...)
	}
}

// enterCallMetamethod is enterCall for the __call metamethod of callee.
func (f *Frame) enterCallMetamethod(callee Value, fixed, rest []Value) *Frame {
	handler := getMetamethod(callee, keyCall)
	if handler.asFunction() == nil {
		panic(f.operationError("attempt to call a %s value", callee.TypeName()))
	}
	return f.enterCall(handler, append(append(make([]Value, 0, 8), callee), fixed...), rest)
}

// Call calls callee, which may yield, and lets its errors propagate. The results are valid until the next call on f.
func (f *Frame) Call(callee Value, arguments ...Value) []Value {
	results := f.call(callee, nil, arguments)
	f.thread.top = f
	return results
}

// CallWithoutYield is Call, except that a yield in callee is an error.
func (f *Frame) CallWithoutYield(callee Value, arguments ...Value) []Value {
	f.thread.callbackDepth++
	results := f.Call(callee, arguments...)
	f.thread.callbackDepth--
	return results
}

// callMetamethod returns the first result of handler, which may not yield.
func (f *Frame) callMetamethod(handler Value, arguments ...Value) Value {
	f.thread.callbackDepth++
	result := f.enterCall(handler, arguments, nil).runForFirstResult()
	f.thread.callbackDepth--
	f.thread.top = f
	return result
}

// ProtectedCall is Call, except that it returns a RuntimeError. Other kinds of error propagate.
func (f *Frame) ProtectedCall(callee Value, arguments ...Value) ([]Value, *Error) {
	results, err := f.callCatching(callee, arguments)
	f.thread.top = f
	return results, err
}

// callCatching is ProtectedCall, except that after an error the thread's top is still the frame that raised it.
func (f *Frame) callCatching(callee Value, arguments []Value) ([]Value, *Error) {
	results, err := f.callRecovering(callee, arguments)
	if err != nil {
		if err.Kind != RuntimeError {
			panic(err)
		}
		f.vm.stepsLeft -= errorSteps
	}
	return results, err
}

// callRecovering returns an error of any kind.
func (f *Frame) callRecovering(callee Value, arguments []Value) (results []Value, err *Error) {
	callbackDepth := f.thread.callbackDepth
	defer func() {
		if recovered := recover(); recovered != nil {
			err, f.thread.callbackDepth = convertPanic(recovered), callbackDepth
		}
	}()
	return f.call(callee, nil, arguments), nil
}
