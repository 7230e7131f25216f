package luau

import (
	"fmt"
	"runtime/debug"
	"strings"
)

// SyntaxError is the error of Compile.
type SyntaxError struct {
	Script       string
	Line, Column int // From 1. Column counts characters.
	Message      string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.Script, e.Line, e.Column, e.Message)
}

// ErrorKind classifies an Error.
type ErrorKind uint8

// Scripts can catch only a RuntimeError. The other kinds pass through pcall and coroutine.resume, up to the host.
const (
	RuntimeError     ErrorKind = iota
	StepLimitError             // Limits.Steps was exceeded.
	MemoryLimitError           // Limits.MemoryBytes was exceeded.
	StackLimitError            // Calls or coroutines were nested too deeply.
	PanicError                 // Go code panicked. The message holds the Go stack.
	threadUnwinding            // Unwinds the goroutine of a coroutine that is being closed or detached.
)

// Error is an error that Luau code or a GoFunction raised.
type Error struct {
	Kind ErrorKind
	// Value is what pcall returns. It is usually a string that starts with "script:line: ".
	Value Value
	// Stack is the stack where the error was raised, innermost first, up to 100 frames. It is set when the error ends a thread.
	Stack []StackFrame
}

const maxErrorFrames = 100

func (e *Error) Error() string {
	if text, ok := toText(e.Value); ok {
		return text
	}
	return "error value of type " + e.Value.TypeName()
}

// StackFrame describes one active call.
type StackFrame struct {
	Script   string // Empty for a Go function.
	Line     int    // 0 for a Go function.
	Function string // Empty for an anonymous function or a chunk.
}

// String returns s as a line of debug.traceback.
func (s StackFrame) String() string {
	location := "[C]"
	if s.Line > 0 {
		location = fmt.Sprintf("%s:%d", s.Script, s.Line)
	}
	if s.Function == "" {
		return location
	}
	return location + " function " + s.Function
}

func (f *Frame) describe() StackFrame {
	if prototype := f.function.prototype; prototype != nil {
		return StackFrame{prototype.chunk.name, int(f.line), prototype.name}
	}
	return StackFrame{Function: f.function.native.name}
}

// getCaller returns the frame that is level calls above f, or nil.
func (f *Frame) getCaller(level int) *Frame {
	f.vm.stepsLeft -= min(level, f.depth) / 8
	for ; level > 0 && f.caller != nil; level-- {
		f = f.caller
	}
	if f.caller == nil {
		return nil
	}
	return f
}

// formatLocation returns "script:line: ", or "" if f is nil or does not run Luau code.
func (f *Frame) formatLocation() string {
	if f == nil || f.function == nil || f.function.prototype == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", f.function.prototype.chunk.name, f.line)
}

// NewError returns a RuntimeError that carries value, for the caller to raise with panic.
func (f *Frame) NewError(value Value) *Error {
	f.thread.top = f
	return &Error{Value: value}
}

// Errorf returns a RuntimeError, for the caller to raise with panic. Its message starts with the script and line of the call.
func (f *Frame) Errorf(format string, args ...any) *Error {
	source := f
	if f.function != nil && f.function.native != nil {
		source = f.caller
	}
	return f.NewError(f.newString(source.formatLocation() + fmt.Sprintf(format, args...)))
}

// operationError is Errorf for an operator. It has no location if a Go function applied the operator.
func (f *Frame) operationError(format string, args ...any) *Error {
	return f.NewError(f.newString(f.formatLocation() + fmt.Sprintf(format, args...)))
}

// limitError returns an error at the innermost line of Luau code.
func (f *Frame) limitError(kind ErrorKind, message string) *Error {
	f.thread.top = f
	for t := f.thread; t != nil; t = t.resumer {
		for source := t.top; source != nil; source = source.caller {
			if location := source.formatLocation(); location != "" {
				return &Error{Kind: kind, Value: String(location + message)}
			}
		}
	}
	return &Error{Kind: kind, Value: String(message)}
}

// convertPanic returns the result of recover as an *Error. It must be called while the panicking stack is intact.
func convertPanic(recovered any) *Error {
	if err, ok := recovered.(*Error); ok {
		return err
	}
	return &Error{Kind: PanicError, Value: String(fmt.Sprintf("Go panic: %v\n%s", recovered, strings.TrimSpace(string(debug.Stack()))))}
}
