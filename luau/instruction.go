package luau

type opcode uint8

// In these comments, a, b and c are the operands of an instruction, and R is its register.
const (
	opAssign        opcode = iota // R = a
	opAssignResults               // The count registers from R on receive the values of a.
	opIncrement                   // R += a
	opEvaluate                    // Evaluates a for its side effects.
	opSetCell                     // The cell at b's address receives a.
	opSetField                    // a.field = c
	opSetIndex                    // a[b] = c
	opTest                        // Branches on whether a is truthy.
	opEqual                       // Branches on a == b.
	opLess                        // Branches on a < b, or on b < a if isReversed.
	opLessOrEqual                 // Branches on a <= b, or on b <= a if isReversed.
	opTick                        // Charges count steps, at the back edge of a loop.
	opCountStart                  // Starts a numeric for, and branches on whether it has an iteration.
	opCountNext                   // Advances a numeric for, and branches on whether it has another.
	opIterateNext                 // Advances a generic for, and branches on whether it has another.
	opReturn                      // Returns a.
	opReturnNothing
)

// instruction is a node of a function's control-flow graph. Statements compile to instructions, and their expressions to closures.
type instruction struct {
	opcode     opcode
	isReversed bool
	line       int32
	register   int
	count      int
	// A branch continues at next if its condition holds, or else at otherwise.
	next, otherwise *instruction
	a, b, c         operand
	field           *fieldLookup
	loop            *genericLoop
}

// execute runs the Luau function of f from its entry. It returns the function's one result, or multipleValues.
// Each case is the fast path of its opcode. They are in one function because a Go call costs as much as most of them.
func (f *Frame) execute(in *instruction) Value {
	for {
		for ; in.opcode == opAssign; in = in.next { // The most frequent opcode skips the switch's indirect jump.
			v := in.a.get(f)
			f.getRegister(in.register).store(v)
		}
		switch in.opcode {
		case opAssignResults:
			f.assignResults(in.register, in.count, in.a.evaluate(f))
		case opIncrement:
			b := in.a.get(f)
			if a := f.getRegister(in.register); a.isNumber() && b.isNumber() {
				a.setNumber(a.number() + b.number())
			} else {
				*a = f.applyArithmetic(addition, *a, b, in.line)
			}
		case opEvaluate:
			in.a.evaluate(f)
		case opSetCell:
			v := in.a.get(f)
			in.b.load(f).cell().value.store(v)
		case opSetField:
			object, value := in.a.get(f), in.c.get(f)
			if object.isObject(TypeTable) && !object.table().isFrozen {
				if slot := in.field.findAtHint(object.table()); slot != nil && !slot.IsNil() {
					slot.store(value)
					break
				}
			}
			f.line = in.line
			f.setField(object, in.field, value)
		case opSetIndex:
			object, key, value := in.a.get(f), in.b.get(f), in.c.get(f)
			if object.isObject(TypeTable) && !object.table().isFrozen {
				if slot := object.table().findArraySlot(key); slot != nil && (object.table().metatable == nil || !slot.IsNil()) {
					slot.store(value)
					break
				}
			}
			f.line = in.line
			f.SetIndex(object, key, value)
		case opTest:
			if !in.a.get(f).IsTruthy() {
				in = in.otherwise
				continue
			}
		case opEqual:
			a, b := in.a.get(f), in.b.get(f)
			isEqual, isDecided := compareRepresentations(a, b)
			if !isDecided {
				f.line = in.line
				isEqual = f.isEqual(a, b)
			}
			if !isEqual {
				in = in.otherwise
				continue
			}
		case opLess:
			a, b := in.a.get(f), in.b.get(f)
			if in.isReversed {
				a, b = b, a
			}
			if a.isNumber() && b.isNumber() {
				if a.number() < b.number() {
					break
				}
			} else if f.line = in.line; f.isLess(a, b, false) {
				break
			}
			in = in.otherwise
			continue
		case opLessOrEqual:
			a, b := in.a.get(f), in.b.get(f)
			if in.isReversed {
				a, b = b, a
			}
			if a.isNumber() && b.isNumber() {
				if a.number() <= b.number() {
					break
				}
			} else if f.line = in.line; f.isLess(a, b, true) {
				break
			}
			in = in.otherwise
			continue
		case opTick:
			f.tick(in.count, in.line)
		case opCountStart:
			if f.line = in.line; !f.getCounter(in.register).start(f) {
				in = in.otherwise
				continue
			}
		case opCountNext:
			f.tick(in.count, in.line)
			counter := f.getCounter(in.register)
			index := counter.index.number() + counter.step.number()
			if !counter.includes(index) {
				in = in.otherwise
				continue
			}
			counter.index.setNumber(index)
			counter.variable.store(Number(index))
		case opIterateNext:
			if f.tick(in.count, in.line); !in.loop.advance(f) {
				in = in.otherwise
				continue
			}
		case opReturn:
			return in.a.get(f)
		case opReturnNothing:
			f.results = nil
			return multipleValues()
		}
		in = in.next
	}
}

// assignResults stores result, which may be multipleValues, in count registers from first on.
func (f *Frame) assignResults(first, count int, result Value) {
	registers := f.registers[first:][:count]
	if !result.isMultiple() {
		registers[0].store(result)
		clear(registers[1:])
		return
	}
	for i := range registers {
		registers[i].store(getOrNil(f.results, i))
	}
}
