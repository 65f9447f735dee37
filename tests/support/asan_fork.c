/*
 * Linked into the programs that are built with ASan. Before LLVM 18 its allocator, unlike libc's,
 * is not locked across fork(): a worker could inherit a lock of another thread, and hang.
 */
#include <pthread.h>

#if defined(__clang__) && __clang_major__ < 18
void lock_allocator(void) __asm__("_ZN6__lsan13LockAllocatorEv");
void unlock_allocator(void) __asm__("_ZN6__lsan15UnlockAllocatorEv");
void lock_stacks(void) __asm__("_ZN11__sanitizer17StackDepotLockAllEv");
void unlock_stacks(void) __asm__("_ZN11__sanitizer19StackDepotUnlockAllEv");

__attribute__((constructor)) static void lock_across_fork(void)
{
	pthread_atfork(lock_stacks, unlock_stacks, unlock_stacks);
	pthread_atfork(lock_allocator, unlock_allocator, unlock_allocator);
}
#endif
