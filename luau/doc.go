// Package luau is an interpreter for the Luau language, made for running thousands of small VMs in one process.
//
// [Compile] turns source into a [Chunk], a graph of instructions and Go closures that any number of VMs can share. [New] makes a [VM],
// and [VM.Load] binds a chunk to it as a function. [VM.Call] runs a function to its end. [VM.NewThread] runs it as a
// coroutine, which is a goroutine, so a [GoFunction] can yield at any depth of pcall. [Frame.YieldDetached] frees
// that goroutine for a long wait.
//
// # Concurrency
//
// A VM and its values belong to one goroutine at a time. Different VMs can run in parallel. They can share chunks,
// strings, numbers, vectors, Go functions that capture no value, and tables after [Table.Share].
//
// # Errors
//
// A [GoFunction] raises an error with panic(f.Errorf(...)), and the Check methods of [Frame] do so for it. [VM.Call],
// [Thread.Resume] and [Frame.ProtectedCall] return errors as *[Error]. Only a [RuntimeError] can be caught by a script.
//
// # Values that the host holds
//
// Go's garbage collector frees memory, so a Value is always safe to use. The VM also traces its own objects, to enforce
// [Limits].MemoryBytes, clear weak tables, and close suspended coroutines that nothing can resume. It cannot see into Go
// data. The host must therefore report each table, function, userdata or thread that it keeps while scripts run, in one
// of three ways: [VM.Retain], a [Referrer] as the data of a userdata, or the captured values of [NewFunction].
// A thread is retained automatically from [VM.NewThread] or [Frame.Yield] until it is next resumed.
package luau
