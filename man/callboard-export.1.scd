callboard-export(1)

; `make manual` writes what follows from --help

# NAME

callboard-export - Convert a recording for another tool

# SYNOPSIS

callboard export [OPTION...] --format FORMAT -o FILE [RECORDING]

# DESCRIPTION

Converts a recording for another tool. The new file is readable by its owner only.

Formats:

*folded*
	a line for each stack, for flame graph tools

*pprof*
	a profile with every weight, for *go tool pprof*

*trace-event*
	a timeline in JSON, for Perfetto and speedscope

*optick*
	a capture for the Optick profiler (.opt)

*xray*
	an XRay log, and FILE.map with its names, for llvm-xray

*seccomp*
	an OCI profile that allows what a container used

# OPTIONS

*--busy=REGEX*
	Waits under a function whose name matches are causes

*-e, --trace=CALLS*
	Only these syscalls, as in openat,%net,!futex. Takes names, open\*, /REGEX, all, and strace's classes: %file %desc %network %process %signal %ipc %memory %creds %clock %pure %stat %lstat %fstat %%stat %statfs %fstatfs %%statfs. A ! excludes one item or, at the start, every item. signal=!SIGURG or signal=none hides signals. May be repeated

*-f, --format=FORMAT*
	One of the formats below

*--idle=REGEX*
	Waits under a function whose name matches are idle, and nothing under it is a cause

*-i, --input=FILE*
	A perf.data, an Optick capture or an XRay log (default: perf.data; - for standard input)

*--native*
	In stacks of Python, Java or JavaScript, also show the interpreter's own frames

*-o, --output=FILE*
	Where to write; - for standard output

*-P, --trace-path=PATH*
	Only calls on this file, or beneath this folder. May be repeated

*--slower-than=TIME*
	Only calls that took at least TIME, such as 5ms

*--weight=WEIGHT*
	wall (default), cpu, blocked, idle, busy, causes or operations (of io\_uring and aio), in nanoseconds, or calls: what folded counts, and what pprof shows first

*--why*
	With seccomp: give the first stack that needed each syscall

*-Z, --failed*
	Only calls that returned an error

; end of what `make manual` writes
# EXAMPLES

Blocked time for a flame graph, and a timeline for Perfetto:

```
callboard export --format folded --weight blocked -o blocked.txt
callboard export --format trace-event -o timeline.json
```

# SEE ALSO

*callboard*(1), *callboard-report*(1)
