// `scenes SCENE...` spends 0.2 s of CPU time in each.
package main

import (
	"os"
	"syscall"
	"time"
)

var sink int
var kept []byte

var scenes = map[string]func(){"plain": plain, "allocate": allocate, "clock": clock, "kernel": kernel}

//go:noinline
func leaf(count int) int {
	state := count
	for i := 0; i < count; i++ {
		state = state*31 + state>>7
	}
	return state
}

type counter struct{ depth int }

//go:noinline
func (c *counter) recurse(depth int) int {
	if depth == c.depth {
		return leaf(20)
	}
	return c.recurse(depth+1) + 1
}

func plain() {
	for i := 0; i < 10000; i++ {
		sink += (&counter{2}).recurse(0)
	}
}

// Much of this runs on the thread's own stack.
func allocate() {
	for i := 0; i < 100; i++ {
		kept = make([]byte, 40000)
	}
}

func clock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

var zeros, _ = os.Open("/dev/zero")
var block = make([]byte, 1<<20)

func kernel() {
	zeros.Read(block)
}

func used() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

//go:noinline
func play(scene func()) {
	for end := used() + 200e6; used() < end; {
		scene()
	}
}

func main() {
	for _, name := range os.Args[1:] {
		play(scenes[name])
	}
}
