callboard-diff(1)

; `make manual` writes what follows from --help

# NAME

callboard-diff - Show what got slower, more frequent or new between two recordings

# SYNOPSIS

callboard diff [OPTION...] OLD NEW

# DESCRIPTION

Shows what got slower, more frequent or new between two recordings of the same work, by cause, syscall and stack. Stacks are matched by function names, so the builds may differ.

# OPTIONS

*--busy=REGEX*
	Waits under a function whose name matches are causes

*--idle=REGEX*
	Waits under a function whose name matches are idle, and nothing under it is a cause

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

Compare the last recording with the one before it:

```
callboard diff perf.data.old perf.data
```

# SEE ALSO

*callboard*(1), *callboard-report*(1)
