// Makes syscalls from C code that Go called, and from Go code that C called. With an argument,
// it first waits in C for a byte of input.
package main

/*
#cgo CFLAGS: -O0
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

void fromGo(int depth);
void fromThread(void);

static int in_c(void)
{
	return getppid() + 1;
}

static int call_both(int depth)
{
	fromGo(depth);
	return in_c() + 1;
}

static void *c_thread(void *unused)
{
	fromThread();
	return NULL;
}

static void run_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, c_thread, NULL);
	pthread_join(thread, NULL);
}
*/
import "C"
import (
	"os"
	"runtime"
	"syscall"
)

func init() {
	runtime.LockOSThread()
}

//export fromGo
func fromGo(depth C.int) {
	if depth > 0 {
		C.call_both(depth - 1)
	} else {
		syscall.Getgid()
	}
}

//export fromThread
func fromThread() {
	syscall.Getegid()
}

func main() {
	if len(os.Args) > 1 {
		C.getchar()
	}
	for i := 0; i < 50; i++ {
		C.call_both(1)
		syscall.Getuid()
		C.run_thread()
	}
}
