callboard-top(1)

; `make manual` writes what follows from --help

# NAME

callboard-top - Show live what the time goes to

# SYNOPSIS

callboard top [OPTION...] [-- COMMAND...]

# DESCRIPTION

Show live what a command or running processes wait for, with the syscalls, files, peers, threads and stuck calls of the last seconds.

In a terminal, 1 to 6 choose a view, Enter opens a row's stacks, s sorts, / filters, Space pauses, w saves a recording and q quits; a command gets /dev/null in place of the terminal. To a pipe or a file it prints plain frames, and a command's output goes to standard error.

# OPTIONS

*--busy=REGEX*
	Waits under a function whose name matches are causes

*--idle=REGEX*
	Waits under a function whose name matches are idle, and nothing under it is a cause

*--native*
	In stacks of Python, Java or JavaScript, also show the interpreter's own frames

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

*--patched-kernel*
	Take timer samples although this kernel's version is one that they can lock up

*--sampled*
	Hook no syscall: estimate time from samples and waits. It is cheaper, and has no counts, results or table of peers

*-s, --string-limit=N*
	Also record the first N bytes of each buffer that is read or written, which may be secret (0; at most 32K)

*--unwind=MODE*
	Where user stacks are walked: kernel (the default), user (every stack is copied out) or none

*--user=NAME[:GROUP]*
	Run the command as this user

## Intervals

*-d, --delay=SECONDS*
	The length of an interval, from 0.2 to 600 (2)

*--json*
	Print each interval as one line of JSON, with every row

*-n, --frames=N*
	End after N intervals

## Saving, on the key w or on SIGUSR2

*--last=LIMIT*
	Keep this time or size of the past in memory (30s in a terminal, otherwise none)

*-o, --output=FILE*
	Write it to FILE.DATE (default top.data)

; end of what `make manual` writes
# EXAMPLES

```
sudo callboard top --container web
sudo callboard top --sampled -a
sudo callboard top -p 4242 -d 10 -n 1 >frame.txt
```

# SEE ALSO

*callboard*(1), *callboard-record*(1), *callboard-report*(1)
