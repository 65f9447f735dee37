callboard-report(1)

; `make manual` writes what follows from --help

# NAME

callboard-report - Show where the time went

# SYNOPSIS

callboard report [OPTION...] [FILE]

# DESCRIPTION

Names what a recording's requests, command or threads waited for, and shows where the time went: by syscall, file and stack, with the calls that failed or never returned. Reads callboard's recordings, any other perf.data, Optick captures and XRay logs.

# OPTIONS

*--busy=REGEX*
	Waits under a function whose name matches are causes

*--by=WHAT*
	One table in place of the overview: cause, peer, request, lock, path, syscall, stack, file, process, thread or container. With --json, thread or process adds both of those tables

*--html=FILE*
	Write the report as one web page that works offline, with a timeline and a flame graph; - for standard output

*--idle=REGEX*
	Waits under a function whose name matches are idle, and nothing under it is a cause

*-i, --input=FILE*
	Read FILE, or - for standard input (default: perf.data)

*--json*
	Print every row, as JSON

*--native*
	In stacks of Python, Java or JavaScript, also show the interpreter's own frames

*--top=N|all*
	Show N rows of each table

## Filters

*-e, --trace=CALLS*
	Only these syscalls, as in openat,%net,!futex. Takes names, open\*, /REGEX, all, and strace's classes: %file %desc %network %process %signal %ipc %memory %creds %clock %pure %stat %lstat %fstat %%stat %statfs %fstatfs %%statfs. A ! excludes one item or, at the start, every item. signal=!SIGURG or signal=none hides signals. May be repeated

*-P, --trace-path=PATH*
	Only calls on this file, or beneath this folder. May be repeated

*--slower-than=TIME*
	Only calls that took at least TIME, such as 5ms

*-Z, --failed*
	Only calls that returned an error

; end of what `make manual` writes
# EXAMPLES

The overview, the time by file, and a web page:

```
callboard report
callboard report --by file
callboard report --html report.html
```

# SEE ALSO

*callboard*(1), *callboard-record*(1), *callboard-diff*(1), *callboard-export*(1)
