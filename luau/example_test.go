package luau_test

import (
	"fmt"
	"log"

	"github.com/playshard/playshard/luau"
)

// A Go function suspends the script, even inside pcall, and the host resumes it with a result or an error.
func Example() {
	chunk, err := luau.Compile("game.luau", `
		print(pcall(fetch, "coins"))
		print(pcall(fetch, "gems"))`)
	if err != nil {
		log.Fatal(err)
	}
	vm := luau.New(luau.Options{Print: func(_ *luau.Frame, line string) { fmt.Println(line) }})
	defer vm.Close()
	vm.Globals().SetField("fetch", luau.NewFunction("fetch", func(f *luau.Frame) []luau.Value {
		return f.Yield(luau.String(f.CheckString(1)))
	}))

	thread := vm.NewThread(vm.Load(chunk, nil))
	fmt.Println(thread.Resume())
	fmt.Println(thread.Resume(luau.Number(25)))
	fmt.Println(thread.ResumeWithError(luau.String("throttled")))
	// Output:
	// [coins] <nil>
	// true	25
	// [gems] <nil>
	// false	throttled
	// [] <nil>
}
