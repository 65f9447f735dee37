// Makes syscalls from C code that Go called, and from Go code that C called.
package main

/*
#include <unistd.h>

void fromGo(void);

static __attribute__((noinline)) int in_c(void)
{
	return getppid() + 1;
}

static int call_both(void)
{
	fromGo();
	return in_c() + 1;
}
*/
import "C"
import "syscall"

//export fromGo
func fromGo() {
	syscall.Getgid()
}

func main() {
	for i := 0; i < 50; i++ {
		C.call_both()
		syscall.Getuid()
	}
}
