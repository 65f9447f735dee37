callboard-record(1)

; `make manual` writes what follows from --help

# NAME

callboard-record - Trace syscalls and stacks into a perf.data file

# SYNOPSIS

callboard record [OPTION...] [-- COMMAND...]

# DESCRIPTION

Record the syscalls of a command or of running processes, with their stacks, into a perf.data file.

With a command, the exit status is the command's, or 125 if callboard fails, 126 if the command cannot be run and 127 if it is not found. Ctrl-C ends the recording and leaves a valid file.

# OPTIONS

*-e, --trace=CALLS*
	Only these syscalls, as in openat,%net,!futex. Takes names, open\*, /REGEX, all, and strace's classes: %file %desc %network %process %signal %ipc %memory %creds %clock %pure %stat %lstat %fstat %%stat %statfs %fstatfs %%statfs. A ! excludes one item or, at the start, every item. signal=!SIGURG or signal=none hides signals. May be repeated

*-P, --trace-path=PATH*
	Only calls on this file, or beneath this folder. May be repeated

*--slower-than=TIME*
	Only calls that took at least TIME, such as 5ms

*-Z, --failed*
	Only calls that returned an error

## What to trace, unless a command is given

*-a, --all*
	Every process but callboard itself

*--cgroup=PATH*
	A cgroup and all below it

*--children*
	With -p, also the descendants that already run

*--container=NAME|ID*
	A container of Docker, podman, containerd, CRI-O or runc

*--pod=NS/NAME*
	A Kubernetes pod on this node

*-p, --pid=PID,...*
	Running processes, with their threads and later children

*-t, --tid=TID,...*
	Running threads, with the threads and children that they start

*--unit=NAME*
	A systemd unit

*--wait*
	Wait for the cgroup, container, pod or unit, and trace it from its first call

## How to trace

*--buffer-size=SIZE*
	Kernel buffers in total, rounded down to a power of two (16M; 32M with more than 4 CPUs)

*--duration=TIME*
	Stop tracing after this long, such as 10s

*-F, --freq=HZ*
	Timer samples a second on each CPU (999, or 99 with --sampled); 0 takes none

*--no-off-cpu*
	Do not record when threads leave the CPU

*--patched-kernel*
	Take timer samples although this kernel's version is one that they can lock up

*--sampled*
	Hook no syscall: estimate time by stack, syscall and file from samples and waits. It has no counts or results, and is cheap enough to leave on

*--summary*
	Record only counts, errors and times by process, stack and syscall: cheaper, and the file does not grow with the calls

*-s, --string-limit=N*
	Also record the first N bytes of each buffer that is read or written, which may be secret (0; at most 32K)

*--unwind=MODE*
	Where user stacks are walked: kernel (the default), user (every stack is copied out) or none

*--user=NAME[:GROUP]*
	Run the command as this user

## Where it goes

*--max-size=SIZE*
	Stop before more than SIZE is written, such as 1G

*-o, --output=FILE*
	Write to FILE (default perf.data), and keep an existing one as FILE.old; - is standard output

*-z, --compress*
	Compress with zstd

## Leaving it on (LIMIT is a time such as 30s or 5m, or a size such as 64M)

*--keep=N*
	Remove all but the newest N dated files of this run

*--last=LIMIT*
	Keep only the last LIMIT, in memory. It goes to FILE at the end, and to FILE.DATE on SIGUSR2 and on a trigger

*--on-rotate=PROGRAM*
	Run PROGRAM with the name of each dated file

*--rotate=LIMIT*
	Complete a file named FILE.DATE after each LIMIT, and on SIGUSR2

*--trigger=WHEN*
	With --last, write a file on [CALLS:]slower-than=TIME, [CALLS:]errno=NAME, [CALLS:]failed or killed[=SIGNAL]; CALLS is as for -e. May be repeated

*--trigger-interval=TIME*
	After a trigger has fired, ignore that one for TIME (10s; none for killed)

; end of what `make manual` writes
# EXAMPLES

Record a build, and ten seconds of a container:

```
sudo callboard record -- make -j2
sudo callboard record --container web --duration 10s
```

Keep the last 30 seconds of a service, and write them when a sync is slow:

```
sudo callboard record --unit redis --last 30s \\
    --trigger fdatasync:slower-than=200ms
```

# SEE ALSO

*callboard*(1), *callboard-report*(1), *callboard-check*(1), *perf-record*(1)
