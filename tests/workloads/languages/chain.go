// Makes a different syscall, 50 times, from each kind of place that a Go stack can have.
package main

import (
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

const rounds = 50

//go:noinline
func inner() {
	syscall.Getppid()
}

func inlined() {
	inner() // the call in inlined
}

//go:noinline
func outer() {
	inlined() // the call in outer
}

//go:noinline
func worker(done chan bool) {
	for i := 0; i < rounds; i++ {
		syscall.Getuid()
	}
	done <- true
}

//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		return syscall.Getgid()
	}
	return recurse(depth-1) + 1
}

//go:noinline
func spawn() {
	if exec.Command("/bin/true").Run() != nil {
		panic("cannot run /bin/true")
	}
}

func main() {
	done := make(chan bool)
	go worker(done)
	<-done
	for i := 0; i < rounds; i++ {
		outer()
		recurse(100)
	}
	spawn()
	runtime.GC()
	time.Sleep(20 * time.Millisecond)
}
