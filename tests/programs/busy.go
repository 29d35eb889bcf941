// A Go library. Its runtime preempts goroutines with SIGURG, and needs SA_ONSTACK.
package main

import "C"

import (
	"runtime"
	"sync/atomic"
)

var sink uint64

//export Busy
func Busy() int {
	var stop atomic.Bool
	go func() {
		for !stop.Load() {
			sink++
		}
	}()
	// A collection must stop the loop above, which only the signal can do.
	rounds := 0
	for ; rounds < 20; rounds++ {
		for i := 0; i < 5000000; i++ {
			sink++
		}
		runtime.GC()
	}
	stop.Store(true)
	return rounds
}

func main() {}
