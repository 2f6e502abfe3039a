// For each word on standard input, runs goroutines whose stacks grow and move in the middle of calls.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

//go:noinline
func descend(depth int) int {
	var room [40]int
	room[depth%40] = depth
	if depth == 0 {
		runtime.Gosched()
		return 0
	}
	return descend(depth-1) + room[depth%40]
}

//go:noinline
func relay(depth int) int {
	return descend(depth) + 1
}

//go:noinline
func handle(number int) int {
	if number%10 == 0 {
		runtime.GC()
	}
	return relay(49) + number
}

func main() {
	for word := ""; ; {
		if _, err := fmt.Scan(&word); err != nil {
			return
		}
		var sum atomic.Int64
		var group sync.WaitGroup
		for number := 0; number < 40; number++ {
			group.Add(1)
			go func(number int) {
				defer group.Done()
				sum.Add(int64(handle(number)))
			}(number)
		}
		group.Wait()
		fmt.Println(word, sum.Load())
	}
}
