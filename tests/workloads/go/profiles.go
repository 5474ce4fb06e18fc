// Writes Go's own CPU, heap and goroutine profiles of a little work into the current folder.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte
var sink int

func inlined(x int) int {
	return x*31 + x>>7
}

// Until the process has had this much CPU time.
func compute(nanoseconds int64) {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < nanoseconds; syscall.Getrusage(0, &usage) {
		for i := 0; i < 1000000; i++ {
			sink = inlined(sink) + i
		}
	}
}

func create(name string) *os.File {
	file, err := os.Create(name + ".pb.gz")
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 4096
	pprof.StartCPUProfile(create("cpu"))
	compute(150e6)
	pprof.Do(context.Background(), pprof.Labels("job", "second"), func(context.Context) {
		compute(300e6)
	})
	pprof.StopCPUProfile()
	for i := 0; i < 100; i++ {
		kept = append(kept[:i/2], make([]byte, 100000))
	}
	runtime.GC()
	for _, name := range []string{"heap", "goroutine"} {
		pprof.Lookup(name).WriteTo(create(name), 0)
	}
}
