callboard(1)

# NAME

callboard - Show which code made which syscall, and where the time went

# SYNOPSIS

callboard COMMAND [OPTION...]

callboard --help | --version

# DESCRIPTION

callboard traces a command, a running process or a container with eBPF. It takes
whole stacks from binaries that have no frame pointers. Its recording is a
perf.data that *perf*(1) opens too.

Tracing needs Linux 6.1 or later with BTF, and root or CAP_BPF, CAP_PERFMON and
CAP_SYS_PTRACE. Reading a recording needs no privileges.

Results go to standard output, and messages to standard error. A time has a
unit, as in 500us, 5ms or 10s. A size may have one, as in 64K, 16M or 1G.

# COMMANDS
; `make manual` writes what follows from --help

*callboard-record*(1)
	Trace syscalls and stacks into a perf.data file

*callboard-trace*(1)
	Print each syscall, live or from a recording

*callboard-top*(1)
	Show live what the time goes to

*callboard-agent*(1)
	Stay on, and serve metrics and profiles over HTTP

*callboard-report*(1)
	Show where the time went

*callboard-export*(1)
	Convert a recording for another tool

*callboard-diff*(1)
	Show what got slower, more frequent or new between two recordings

*callboard-dump*(1)
	List a perf.data record by record

*callboard-repair*(1)
	Make a perf.data that perf opens from a damaged one

*callboard-check*(1)
	Say whether this machine can record

; end of what `make manual` writes
# EXIT STATUS

0 is success, 1 failure and 2 wrong usage. A damaged file that was read in part
is a success, with a warning.

With a command to trace, *record* and *trace* exit with its status; or with 125
if callboard fails, 126 if the command cannot be run and 127 if it is not found.

# ENVIRONMENT

*SUDO_UID*, *SUDO_GID*
	The user to whom new recordings belong

*DEBUGINFOD_URLS*
	Servers to ask for debug files

*NO_COLOR*
	Turns off the colours of *trace*

*CALLBOARD_DEBUG*
	Prints libbpf's log, and the recorder's counts of walks and its threads' CPU time

# FILES

_perf.data_
	The recording, unless another is named

_~/.debug/.build-id_
	Copies of the binaries that perf could not find by their paths

# EXAMPLES

```
sudo callboard record -- ls -l /usr/bin
callboard report
```

# SEE ALSO

*perf*(1), *strace*(1)
