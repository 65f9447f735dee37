callboard-trace(1)

; `make manual` writes what follows from --help

# NAME

callboard-trace - Print each syscall, live or from a recording

# SYNOPSIS

callboard trace [OPTION...] [-- COMMAND...]

# DESCRIPTION

Print each syscall with its arguments, result and duration, live or from a recording.

A line starts with the seconds from the first call to this one's start, and the thread's name and id. It is printed when the call ends; a live call that stays blocked is also shown as unfinished. With a command, the exit status is the command's, or 125 if callboard fails, 126 if the command cannot be run and 127 if it is not found.

# OPTIONS

*-e, --trace=CALLS*
	Only these syscalls, as in openat,%net,!futex. Takes names, open\*, /REGEX, all, and strace's classes: %file %desc %network %process %signal %ipc %memory %creds %clock %pure %stat %lstat %fstat %%stat %statfs %fstatfs %%statfs. A ! excludes one item or, at the start, every item. signal=!SIGURG or signal=none hides signals. May be repeated

*--native*
	In stacks of Python, Java or JavaScript, also show the interpreter's own frames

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

*-c, --counts*
	Print only a table of calls, errors and time by syscall, at the end

*--duration=TIME*
	Stop tracing after this long, such as 10s

*--events*
	With --json, lines for signals and I/O operations too

*-i, --input=FILE*
	Read a recording (- is standard input) instead of tracing

*--json*
	One JSON object a line for each call, with its stack

*-k, --stacks*
	Show each call's stack, leaf first

*-o, --output=FILE*
	Write the lines to FILE, apart from the command's own output

*-s, --string-limit=N*
	Also record the first N bytes of each buffer that is read or written, which may be secret (0; at most 32K)

*--time-of-day*
	Start each line with the local time, to match logs. -tt is the same

*--unwind=MODE*
	Where user stacks are walked: kernel (the default), user (every stack is copied out) or none

*--user=NAME[:GROUP]*
	Run the command as this user

; end of what `make manual` writes
# EXAMPLES

Show a command's failed calls with their stacks, and the slow calls of a recording:

```
sudo callboard trace -k --failed -- cat /etc/passwd
callboard trace -i perf.data --slower-than 5ms
```

# SEE ALSO

*callboard*(1), *callboard-record*(1), *strace*(1)
