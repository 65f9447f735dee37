/*
 * A stack is read from its leaf outwards. The primitives near the leaf give a first answer, which
 * the code that uses them may replace: pthread_cond_wait() is a condition, under Unsafe_Park() and
 * ReentrantLock.lock() a lock, and under ThreadPoolExecutor.getTask() an idle worker.
 */
#include "analysis/runtime_waits.h"

#include "base/numbers.h"
#include "base/text.h"

enum {
	/* Only if something nearer to the leaf has shown that the thread waits. */
	WAITING = 1 << 0,
	/* Also, only if that is what this function called, and not some task that it runs. */
	DIRECTLY = 1 << 1 | WAITING,
	/* It has the last word even over a lock, a join or an idle spot nearer to the leaf. */
	OVERRULES = 1 << 2 | WAITING,
	SEMAPHORE = 1 << 3,
	/* A lock if interpreted code that has no row here called it. */
	LOCK_IF_CALLED = 1 << 4,
	/* Only at a line of source, straight above a condition variable: not in a native method. */
	IN_BODY = 1 << 5 | DIRECTLY,
};

struct row {
	/* Without leading underscores. A * at either end matches anything. */
	const char *function;
	enum place_role role;
	const char *what;
	enum lock_identity identity;
	unsigned flags;
	const char *file; /* unless NULL, part of the path of its source or of its binary */
};

#define LOCK(function, what, identity, ...)                       \
	{                                                         \
		function, PLACE_LOCK, what, identity, __VA_ARGS__ \
	}
#define WAIT(function, role, what, ...)                            \
	{                                                          \
		function, role, what, LOCK_BY_ADDRESS, __VA_ARGS__ \
	}
#define CONDITION(function, what, ...) WAIT(function, PLACE_CONDITION, what, __VA_ARGS__)
#define PARKED(function, what, ...) WAIT(function, PLACE_PARKED, what, __VA_ARGS__)
#define JOIN(function, what, ...) WAIT(function, PLACE_JOIN, what, __VA_ARGS__)
#define SLEEP(function, ...) WAIT(function, PLACE_SLEEP, "sleep", __VA_ARGS__)

#define WORKER "idle worker"
#define HELPER "runtime's thread"
#define JUC "java.util.concurrent."

static const struct row rows[] = {
	/* C libraries */
	LOCK("pthread_mutex_*", "mutex", LOCK_BY_ADDRESS),
	LOCK("lll_lock_wait*", "mutex", LOCK_BY_ADDRESS),
	LOCK("pthread_rwlock_*", "read-write lock", LOCK_BY_WORD_PAIR),
	CONDITION("pthread_cond_*", "condition variable"),
	CONDITION("pthread_barrier_wait", "barrier"),
	CONDITION("sem_wait", "semaphore", SEMAPHORE),
	CONDITION("sem_timedwait*", "semaphore", SEMAPHORE),
	CONDITION("sem_clockwait*", "semaphore", SEMAPHORE),
	CONDITION("new_sem_wait*", "semaphore", SEMAPHORE),
	JOIN("pthread_join", "thread"),
	JOIN("pthread_clockjoin*", "thread"),
	JOIN("pthread_timedjoin*", "thread"),
	SLEEP("clock_nanosleep*"),
	SLEEP("nanosleep*"),

	/* C and C++ libraries above those */
	LOCK("absl::*Mutex::LockSlow*", "mutex", LOCK_BY_CALLER),
	LOCK("g_mutex_lock*", "mutex", LOCK_BY_ADDRESS),
	JOIN("std::__atomic_futex_unsigned_base::*", "future"),
	CONDITION("std::__atomic_wait*", "atomic variable"),
	CONDITION("g_cond_wait*", "condition variable"),
	PARKED("g_thread_pool_wait_for_new_*", WORKER),
	PARKED("gomp_thread_start", WORKER, .file = "gomp"),
	PARKED("blas_thread_server", WORKER, DIRECTLY),
	PARKED("background_thread_entry", HELPER, WAITING),
	PARKED("bioProcessBackgroundJobs", WORKER, DIRECTLY),
	PARKED("IOThreadMain", WORKER, DIRECTLY | OVERRULES),
	PARKED("ngx_thread_pool_cycle", WORKER, WAITING),

	/* Rust */
	LOCK("*Mutex::lock_contended", "mutex", LOCK_BY_ADDRESS),
	LOCK("*Mutex>::lock_contended", "mutex", LOCK_BY_ADDRESS),
	LOCK("*::read_contended", "read-write lock", LOCK_BY_WORD_PAIR),
	LOCK("*::write_contended", "read-write lock", LOCK_BY_WORD_PAIR),
	LOCK("*parking_lot::raw_mutex::RawMutex*", "mutex", LOCK_BY_CALLER),
	LOCK("*parking_lot::raw_rwlock::RawRwLock*", "read-write lock", LOCK_BY_CALLER),
	CONDITION("*Condvar::wait*", "condition variable"),
	CONDITION("*Condvar>::wait*", "condition variable"),
	CONDITION("*thread::park*", "parked thread"),
	CONDITION("*Parker::park*", "parked thread"),
	CONDITION("*Parker>::park*", "parked thread"),
	PARKED("*worker::Context*::park_timeout", WORKER, WAITING),
	PARKED("*blocking::pool::Inner*::run", WORKER, DIRECTLY),
	PARKED("*rayon_core::sleep::Sleep*", WORKER, WAITING),

	/* Go's threads, and then its parked goroutines */
	LOCK("runtime.lock2", "runtime lock", LOCK_BY_ADDRESS),
	PARKED("runtime.notesleep", WORKER),
	PARKED("runtime.notetsleep*", HELPER),
	PARKED("runtime.sysmon", HELPER, .file = "runtime/"),
	PARKED("runtime.runqgrab", WORKER),
	CONDITION("runtime.gopark", "goroutine"),
	SLEEP("time.Sleep", WAITING),
	LOCK("*sync.(*Mutex).lockSlow", "mutex", LOCK_BY_CALLER, WAITING),
	LOCK("sync.(*RWMutex).*Lock", "read-write lock", LOCK_BY_CALLER, WAITING),
	PARKED("runtime.netpollblock", "network poller", WAITING),

	/* libuv, Node and V8 */
	CONDITION("uv_cond_*", "condition variable"),
	CONDITION("uv_sem_wait", "semaphore"),
	CONDITION("uv__sem_wait", "semaphore"),
	PARKED("worker", WORKER, DIRECTLY, "node"),
	PARKED("worker", WORKER, DIRECTLY, "uv"),
	PARKED("node::*PlatformWorkerThread*", WORKER, DIRECTLY),
	CONDITION("node::TaskQueue<*::BlockingPop*", "queue"),
	PARKED("node::*DelayedTaskScheduler::*", HELPER),
	PARKED("node::inspector::*StartIoThreadMain*", HELPER),
	PARKED("node::SigintWatchdogHelper::RunSigintWatchdog*", HELPER),

	/* CPython */
	LOCK("take_gil", "GIL", LOCK_IS_SINGLE, OVERRULES),
	LOCK("drop_gil*", "GIL", LOCK_IS_SINGLE, OVERRULES),
	LOCK("PyEval_RestoreThread", "GIL", LOCK_IS_SINGLE, OVERRULES),
	LOCK("PyEval_AcquireThread", "GIL", LOCK_IS_SINGLE, OVERRULES),
	CONDITION("PyThread_acquire_lock_timed*", "threading lock", SEMAPHORE | LOCK_IF_CALLED),
	{ "PyMutex_LockTimed", PLACE_CONDITION, "threading lock", LOCK_BY_CALLER, LOCK_IF_CALLED },
	/* A distribution's stripped build has no name for PyMutex_LockTimed(), which calls this. */
	{ "PyParkingLot_Park", PLACE_CONDITION, "threading lock", LOCK_BY_CALLER, LOCK_IF_CALLED,
	  "/usr/bin/python3" },
	CONDITION("*", "queue", WAITING, "/_queue."),
	CONDITION("queue_SimpleQueue_get*", "queue"),
	JOIN("ThreadHandle_join", "thread"),
	CONDITION("*wait", "condition variable", DIRECTLY, "/threading.py"),
	CONDITION("*acquire", "semaphore", DIRECTLY, "/threading.py"),
	JOIN("*wait_for_tstate_lock", "thread", DIRECTLY, "/threading.py"),
	JOIN("*join", "thread", DIRECTLY, "/threading.py"),
	JOIN("shutdown", "thread", DIRECTLY, "/threading.py"),
	CONDITION("*get", "queue", DIRECTLY, "/queue.py"),
	CONDITION("*put", "full queue", DIRECTLY, "/queue.py"),
	JOIN("*result", "future", DIRECTLY, "/concurrent/futures/"),
	PARKED("worker", WORKER, DIRECTLY, "/concurrent/futures/thread.py"),
	PARKED("*WorkerThread.run", WORKER, DIRECTLY, "/anyio/"),
	PARKED("*handler_thread", WORKER, DIRECTLY, "/waitress/"),
	/* The workers of a process pool take turns to read its queue, under a semaphore. */
	PARKED("*get", WORKER, OVERRULES, "/multiprocessing/queues.py"),
	PARKED("*_feed", HELPER, DIRECTLY, "/multiprocessing/queues.py"),
	PARKED("*_handle_tasks", HELPER, DIRECTLY, "/multiprocessing/pool.py"),

	/* Ruby */
	LOCK("gvl_acquire*", "GVL", LOCK_IS_SINGLE, OVERRULES),

	/* HotSpot */
	LOCK("ObjectMonitor::EnterI*", "monitor", LOCK_BY_CALLER),
	LOCK("ObjectMonitor::ReenterI*", "monitor", LOCK_BY_CALLER),
	LOCK("ObjectMonitor::enter*", "monitor", LOCK_BY_CALLER, WAITING),
	LOCK("SafepointSynchronize::block*", "JVM safepoint", LOCK_IS_SINGLE, WAITING),
	LOCK("VMThread::execute*", "JVM safepoint", LOCK_IS_SINGLE, WAITING),
	CONDITION("ObjectMonitor::wait*", "Object.wait"),
	SLEEP("JVM_Sleep*"),
	SLEEP("java.lang.Thread.sleep*", WAITING),
	CONDITION("*.misc.Unsafe.park", "parked thread", WAITING),
	JOIN("Threads::destroy_vm*", "thread", WAITING),
	JOIN("java.lang.Thread.join", "thread", WAITING),
	PARKED("ConcurrentGCThread::run*", HELPER, WAITING),
	PARKED("GangWorker::loop*", HELPER, WAITING),
	PARKED("WorkerThread::run*", HELPER, WAITING, "libjvm"),
	PARKED("GCTaskThread::run*", HELPER, WAITING),
	PARKED("WatcherThread::run*", HELPER, WAITING),
	PARKED("VMThread::run*", HELPER, WAITING),
	PARKED("CompileQueue::get*", HELPER, WAITING),
	PARKED("NMethodSweeper::sweeper_loop*", HELPER, WAITING),
	PARKED("*service_thread_entry*", HELPER, WAITING),
	PARKED("*notification_thread_entry*", HELPER, WAITING),
	PARKED("*monitor_deflation_thread_entry*", HELPER, WAITING),
	PARKED("signal_thread_entry*", HELPER, WAITING),
	PARKED("*AttachListener::dequeue*", HELPER),
	PARKED("JVM_WaitForReferencePendingList", HELPER),
	PARKED("java.lang.ref.*ReferenceQueue.remove*", HELPER, WAITING),
	PARKED("java.util.TimerThread.mainLoop", HELPER, DIRECTLY),
	CONDITION("java.lang.Object.wait*", "Object.wait", WAITING),
	LOCK(JUC "locks.ReentrantLock*", "ReentrantLock", LOCK_BY_CALLER, WAITING),
	LOCK(JUC "locks.ReentrantReadWriteLock*", "ReentrantReadWriteLock", LOCK_BY_CALLER,
	     WAITING),
	LOCK(JUC "locks.StampedLock*", "StampedLock", LOCK_BY_CALLER, WAITING),
	JOIN(JUC "FutureTask.awaitDone", "future", WAITING),
	JOIN(JUC "CompletableFuture.waitingGet", "future", WAITING),
	JOIN(JUC "ThreadPoolExecutor.awaitTermination", "thread", WAITING),
	PARKED(JUC "ThreadPoolExecutor.getTask", WORKER, WAITING),
	PARKED(JUC "ForkJoinPool.awaitWork", WORKER, WAITING),
	PARKED("org.eclipse.jetty.*.idleJobPoll", WORKER, WAITING),
	PARKED("org.apache.tomcat.*.getTask", WORKER, WAITING),
	/* Without the JVM's symbols, a monitor cannot be told from the JVM's own locks. */
	LOCK("*", "monitor or JVM lock", LOCK_BY_CALLER, IN_BODY, ".java"),

	/* PostgreSQL */
	LOCK("LWLockAcquire*", "LWLock", LOCK_BY_CALLER, WAITING),
	LOCK("LWLockWaitForVar", "LWLock", LOCK_BY_CALLER, WAITING),
	LOCK("ProcSleep", "database lock", LOCK_BY_KIND),
	LOCK("XactLockTableWait", "row lock", LOCK_BY_KIND, OVERRULES),
	LOCK("LockTuple", "row lock", LOCK_BY_KIND, OVERRULES),
	LOCK("LockRelation*", "table lock", LOCK_BY_KIND, OVERRULES),
	WAIT("WaitLatch", PLACE_UNKNOWN, ""),
	PARKED("CheckpointerMain", HELPER, DIRECTLY),
	PARKED("BackgroundWriterMain", HELPER, DIRECTLY),
	PARKED("WalWriterMain", HELPER, DIRECTLY),
	PARKED("ApplyLauncherMain", HELPER, DIRECTLY),
};

/* Variables in which every futex belongs to one lock. They serve where the code is stripped. */
static const struct row variables[] = {
	LOCK("PyRuntime+*", "GIL", LOCK_IS_SINGLE),
};

/* A lock's own functions and the wrappers around them, which never name a lock. */
static const char *const wrappers[] = { "java.*",	   "jdk.*",	    "sun.*",
					"std::*",	   "absl::*",	    "sync.*",
					"internal/sync.*", "*parking_lot*", "lock_api*",
					"LockAcquire*" };

/* `pattern` may have several *. No backtracking is needed: the first match of a part will do. */
static bool matches(const char *pattern, const char *name)
{
	for (; *pattern != '*'; pattern++, name++) {
		if (*pattern != *name)
			return false;
		if (!*pattern)
			return true;
	}
	for (size_t left = strlen(name); *++pattern;) {
		size_t length = strcspn(pattern, "*");

		if (!pattern[length])
			return left >= length && !strcmp(name + left - length, pattern);

		const char *found = memmem(name, left, pattern, length);

		if (!found)
			return false;
		left -= found + length - name;
		name = found + length;
		pattern += length;
	}
	return true;
}

/* glibc has many aliases for a function, such as __GI___pthread_mutex_lock. */
static const char *plain_name(const char *name)
{
	if (starts_with(name, "__GI_"))
		name += 5;
	return name + strspn(name, "_");
}

struct search {
	struct wait_place place;
	const struct row *row; /* that gave it */
	/* Whether unknown native, or interpreted, code has come since that row. */
	bool has_gap[2];
};

static bool is_settled(const struct search *search)
{
	enum place_role role = search->place.role;

	return role == PLACE_LOCK || role == PLACE_PARKED || role == PLACE_JOIN;
}

static bool has_flag(const struct row *row, unsigned flag)
{
	return row && (row->flags & flag) == flag;
}

static const struct row *find_row(const struct search *search, const struct frame *frame,
				  const struct source_location *at)
{
	const char *name = plain_name(at->function);
	const char *binary = frame->module ? frame->module->id.path : "";

	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if ((is_settled(search) && !has_flag(row, OVERRULES)) ||
		    (has_flag(row, WAITING) && !search->row) ||
		    (has_flag(row, DIRECTLY) && search->has_gap[frame->kind == CODE_INTERPRETED]))
			continue;
		if (has_flag(row, IN_BODY) && (!at->line || !search->row ||
					       !matches("pthread_cond_*", search->row->function)))
			continue;
		if (matches(row->function, name) &&
		    (!row->file || strstr(at->file, row->file) || strstr(binary, row->file)))
			return row;
	}
	return NULL;
}

static bool is_wrapper(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		if (matches(wrappers[i], name))
			return true;
	return false;
}

static struct wait_place place_of_row(const struct row *row)
{
	return (struct wait_place){ row->role, row->what, row->identity, has_flag(row, SEMAPHORE) };
}

static void visit(struct search *search, const struct frame *frame,
		  const struct source_location *at, bool has_language)
{
	const struct row *row = find_row(search, frame, at);
	bool is_interpreted = frame->kind == CODE_INTERPRETED;

	if (row)
		*search = (struct search){ place_of_row(row), row };
	if (row && !has_flag(row, IN_BODY))
		return;
	search->has_gap[is_interpreted] = true;
	if (is_interpreted && has_flag(search->row, LOCK_IF_CALLED))
		search->place.role = PLACE_LOCK;
	if (search->place.role == PLACE_LOCK && !search->place.caller && *at->function &&
	    is_interpreted == has_language && !is_wrapper(at->function))
		search->place.caller = at->function;
}

/* Whether the program's own code is not native. Then only such a frame can name a lock. */
static bool has_language(const struct stack *stack)
{
	for (uint32_t i = 0; i < stack->count; i++)
		if (stack->frames[i]->kind == CODE_INTERPRETED ||
		    stack->frames[i]->kind == CODE_JIT)
			return true;
	return false;
}

struct wait_place wait_place_of(const struct stack *stack)
{
	static const struct source_location nameless = { "", "" };
	struct search search = { .place.what = "" };

	stack = stack->user;

	bool is_hosted = has_language(stack);

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		for (uint32_t k = 0; k < frame->location_count; k++)
			visit(&search, frame, &frame->locations[k], is_hosted);
		if (!frame->location_count)
			visit(&search, frame, &nameless, is_hosted);
	}
	return search.place;
}

struct wait_place wait_places_find(wait_places *places, const struct stack *stack)
{
	uint32_t index = stack->user->index;

	if (!vec_cover(places, index))
		return wait_place_of(stack);
	if (!places->items[index].what)
		places->items[index] = wait_place_of(stack);
	return places->items[index];
}

void wait_place_name(struct wait_place place, char *name, size_t size)
{
	snprintf(name, size, "%s%s%s", place.what, place.caller ? " in " : "", place.caller ?: "");
}

struct wait_place wait_place_of_variable(const char *subject)
{
	for (size_t i = 0; *subject && i < ARRAY_SIZE(variables); i++)
		if (matches(variables[i].function, plain_name(subject)))
			return place_of_row(&variables[i]);
	return (struct wait_place){ .what = "" };
}
