callboard-agent(1)

; `make manual` writes what follows from --help

# NAME

callboard-agent - Stay on, and serve metrics and profiles over HTTP

# SYNOPSIS

callboard agent [OPTION...] [-- COMMAND...]

# DESCRIPTION

Keep sampling a host, a pod or any other scope, and serve where its time goes over HTTP.

*/metrics*
	Time by syscall and by cause, for Prometheus

*/debug/pprof/profile?seconds=N*
	The stacks of the next N seconds, as pprof

*/healthz*
	Status 200 while it records

It writes no file, and runs until a signal or the end of its scope. It keeps no single calls, so -s and -P do not apply.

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
	Timer samples a second on each CPU (99)

*--patched-kernel*
	Take timer samples although this kernel's version is one that they can lock up

*--summary*
	Hook every syscall, for exact counts, errors and latencies; the filters need it

*-s, --string-limit=N*
	Also record the first N bytes of each buffer that is read or written, which may be secret (0; at most 32K)

*--unwind=MODE*
	Where user stacks are walked: kernel (the default), user (every stack is copied out) or none

*--user=NAME[:GROUP]*
	Run the command as this user

## What to serve

*--forget-after=TIME*
	Drop a container's series this long after its last process (5m)

*--listen=ADDRESS:PORT*
	Where to answer HTTP (127.0.0.1:9774). :PORT is every address, and port 0 a free one. Whoever can connect may read everything

*--max-series=N*
	The most series with a container label (20000); the rest is added up as the container (other)

; end of what `make manual` writes
# EXAMPLES

```
sudo callboard agent --all
curl http://127.0.0.1:9774/metrics
go tool pprof -top http://127.0.0.1:9774/debug/pprof/profile?seconds=10
```

# SEE ALSO

*callboard*(1), *callboard-record*(1)
