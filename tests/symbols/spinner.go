// Spends half a second of CPU time in a goroutine.
package main

import "syscall"

var sink int

//go:noinline
func inner(rounds int) {
	for i := 0; i < rounds; i++ {
		sink += i * sink
	}
}

//go:noinline
func outer(done chan bool) {
	for usage := (syscall.Rusage{}); usage.Utime.Nano() < 500e6; {
		inner(1000000)
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go outer(done)
	<-done
}
