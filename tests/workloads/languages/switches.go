// Makes Go's runtime move between stacks in the way that its argument names.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

var kept [][]byte

// Each call has, as its argument, the id that the runtime itself prints for the goroutine.
func identify() {
	var id uintptr
	text := make([]byte, 64)
	fmt.Sscanf(string(text[:runtime.Stack(text, false)]), "goroutine %d", &id)
	for i := 0; i < 20; i++ {
		syscall.Syscall(syscall.SYS_GETSID, id, 0, 0)
		time.Sleep(50 * time.Microsecond)
	}
}

//go:noinline
func allocate() {
	kept = append(kept, make([]byte, 64<<20))
}

//go:noinline
func grow(depth int) byte {
	var room [100 << 10]byte
	if depth > 0 {
		room[depth] = grow(depth - 1)
	}
	return room[len(kept)]
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

// It outlasts the program's start, which is slow under emulation.
//
//go:noinline
func spin(step func()) {
	for end := 3*cpuTime() + 300*time.Millisecond; cpuTime() < end; {
		for i := 0; i < 10000; i++ {
			step()
		}
	}
}

func together(count int, work func()) {
	var group sync.WaitGroup
	for i := 0; i < count; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			work()
		}()
	}
	group.Wait()
}

//go:noinline
func nap() {
	time.Sleep(500 * time.Millisecond)
}

func main() {
	var callers [32]uintptr
	switch os.Args[1] {
	case "ids":
		together(30, identify)
	case "memory":
		allocate()
		grow(200)
	case "nap":
		nap()
	case "clock":
		spin(func() { time.Now() })
	case "callers":
		spin(func() { runtime.Callers(0, callers[:]) })
	}
}
