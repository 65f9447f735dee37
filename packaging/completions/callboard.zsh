#compdef callboard

local -a subcommands flags
local dashes=$words[(i)--]

# `make manual` writes what follows from --help
subcommands=(
	'record:Trace syscalls and stacks into a perf.data file'
	'trace:Print each syscall, live or from a recording'
	'report:Show where the time went'
	'export:Convert a recording for another tool'
	'diff:Show what got slower, more frequent or new between two recordings'
	'dump:List a perf.data record by record'
	'repair:Make a perf.data that perf opens from a damaged one'
	'check:Say whether this machine can record'
)
case $words[2] in
record) flags=(
	'*-e+[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*--trace=[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*-P+[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--trace-path=[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--slower-than=[Only calls that took at least TIME, such as 5ms]:TIME: '
	'*-Z[Only calls that returned an error]'
	'*--failed[Only calls that returned an error]'
	'*-a[Every process but callboard itself]'
	'*--all[Every process but callboard itself]'
	'*--cgroup=[A cgroup and all below it]:PATH:_files'
	'*--children[With -p, also the descendants that already run]'
	'*--container=[A container of Docker, podman, containerd, CRI-O or runc]:NAME|ID: '
	'*--pod=[A Kubernetes pod on this node]:NS/NAME: '
	'*-p+[Running processes, with their threads and later children]:PID,...:_pids'
	'*--pid=[Running processes, with their threads and later children]:PID,...:_pids'
	'*-t+[Running threads, with the threads and children that they start]:TID,...: '
	'*--tid=[Running threads, with the threads and children that they start]:TID,...: '
	'*--unit=[A systemd unit]:NAME: '
	'*--wait[Wait for the cgroup, container, pod or unit, and trace it from its first call]'
	'*--buffer-size=[Kernel buffers in total, rounded down to a power of two (16M; 32M with more than 4 CPUs)]:SIZE: '
	'*--duration=[Stop tracing after this long, such as 10s]:TIME: '
	'*-F+[Timer samples a second on each CPU (999, or 99 with --sampled); 0 takes none]:HZ: '
	'*--freq=[Timer samples a second on each CPU (999, or 99 with --sampled); 0 takes none]:HZ: '
	'*--no-off-cpu[Do not record when threads leave the CPU]'
	'*--patched-kernel[Take timer samples although this kernel'\''s version is one that they can lock up]'
	'*--sampled[Hook no syscall\: estimate time by stack, syscall and file from samples and waits]'
	'*--summary[Record only counts, errors and times by process, stack and syscall\: cheaper, and the file does not grow with the calls]'
	'*-s+[Also record the first N bytes of each buffer that is read or written, which may be secret (0; at most 32K)]:N: '
	'*--string-limit=[Also record the first N bytes of each buffer that is read or written, which may be secret (0; at most 32K)]:N: '
	'*--unwind=[Where user stacks are walked\: kernel (the default), user (every stack is copied out) or none]:MODE:(kernel user none)'
	'*--user=[Run the command as this user]:NAME\[\:GROUP\]:_users'
	'*--max-size=[Stop before more than SIZE is written, such as 1G]:SIZE: '
	'*-o+[Write to FILE (default perf.data), and keep an existing one as FILE.old; - is standard output]:FILE:_files'
	'*--output=[Write to FILE (default perf.data), and keep an existing one as FILE.old; - is standard output]:FILE:_files'
	'*-z[Compress with zstd]'
	'*--compress[Compress with zstd]'
	'*--keep=[Remove all but the newest N dated files of this run]:N: '
	'*--last=[Keep only the last LIMIT, in memory]:LIMIT: '
	'*--on-rotate=[Run PROGRAM with the name of each dated file]:PROGRAM:_files'
	'*--rotate=[Complete a file named FILE.DATE after each LIMIT, and on SIGUSR2]:LIMIT: '
	'*--trigger=[With --last, write a file on \[CALLS\:\]slower-than=TIME, \[CALLS\:\]errno=NAME, \[CALLS\:\]failed or killed\[=SIGNAL\]; CALLS is as for -e]:WHEN: '
	'*--trigger-interval=[After a trigger has fired, ignore that one for TIME (10s; none for killed)]:TIME: '
) ;;
trace) flags=(
	'*-e+[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*--trace=[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*--native[In stacks of Python, Java or JavaScript, also show the interpreter'\''s own frames]'
	'*-P+[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--trace-path=[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--slower-than=[Only calls that took at least TIME, such as 5ms]:TIME: '
	'*-Z[Only calls that returned an error]'
	'*--failed[Only calls that returned an error]'
	'*-a[Every process but callboard itself]'
	'*--all[Every process but callboard itself]'
	'*--cgroup=[A cgroup and all below it]:PATH:_files'
	'*--children[With -p, also the descendants that already run]'
	'*--container=[A container of Docker, podman, containerd, CRI-O or runc]:NAME|ID: '
	'*--pod=[A Kubernetes pod on this node]:NS/NAME: '
	'*-p+[Running processes, with their threads and later children]:PID,...:_pids'
	'*--pid=[Running processes, with their threads and later children]:PID,...:_pids'
	'*-t+[Running threads, with the threads and children that they start]:TID,...: '
	'*--tid=[Running threads, with the threads and children that they start]:TID,...: '
	'*--unit=[A systemd unit]:NAME: '
	'*--wait[Wait for the cgroup, container, pod or unit, and trace it from its first call]'
	'*--buffer-size=[Kernel buffers in total, rounded down to a power of two (16M; 32M with more than 4 CPUs)]:SIZE: '
	'*-c[Print only a table of calls, errors and time by syscall, at the end]'
	'*--counts[Print only a table of calls, errors and time by syscall, at the end]'
	'*--duration=[Stop tracing after this long, such as 10s]:TIME: '
	'*--events[With --json, lines for signals and I/O operations too]'
	'*-i+[Read a recording (- is standard input) instead of tracing]:FILE:_files'
	'*--input=[Read a recording (- is standard input) instead of tracing]:FILE:_files'
	'*--json[One JSON object a line for each call, with its stack]'
	'*-k[Show each call'\''s stack, leaf first]'
	'*--stacks[Show each call'\''s stack, leaf first]'
	'*-o+[Write the lines to FILE, apart from the command'\''s own output]:FILE:_files'
	'*--output=[Write the lines to FILE, apart from the command'\''s own output]:FILE:_files'
	'*-s+[Also record the first N bytes of each buffer that is read or written, which may be secret (0; at most 32K)]:N: '
	'*--string-limit=[Also record the first N bytes of each buffer that is read or written, which may be secret (0; at most 32K)]:N: '
	'*--time-of-day[Start each line with the local time, to match logs]'
	'*--unwind=[Where user stacks are walked\: kernel (the default), user (every stack is copied out) or none]:MODE:(kernel user none)'
	'*--user=[Run the command as this user]:NAME\[\:GROUP\]:_users'
) ;;
report) flags=(
	'*--busy=[Waits under a function whose name matches are causes]:REGEX: '
	'*--by=[One table in place of the overview\: cause, peer, request, lock, path, syscall, stack, file, process, thread or container]:WHAT:(cause peer request syscall stack file process thread container)'
	'*--html=[Write the report as one web page that works offline, with a timeline and a flame graph; - for standard output]:FILE:_files'
	'*--idle=[Waits under a function whose name matches are idle, and nothing under it is a cause]:REGEX: '
	'*-i+[Read FILE, or - for standard input (default\: perf.data)]:FILE:_files'
	'*--input=[Read FILE, or - for standard input (default\: perf.data)]:FILE:_files'
	'*--json[Print every row, as JSON]'
	'*--native[In stacks of Python, Java or JavaScript, also show the interpreter'\''s own frames]'
	'*--top=[Show N rows of each table]:N|all: '
	'*-e+[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*--trace=[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*-P+[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--trace-path=[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--slower-than=[Only calls that took at least TIME, such as 5ms]:TIME: '
	'*-Z[Only calls that returned an error]'
	'*--failed[Only calls that returned an error]'
) ;;
export) flags=(
	'*--busy=[Waits under a function whose name matches are causes]:REGEX: '
	'*-e+[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*--trace=[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*-f+[One of the formats below]:FORMAT:(folded pprof trace-event optick xray seccomp)'
	'*--format=[One of the formats below]:FORMAT:(folded pprof trace-event optick xray seccomp)'
	'*--idle=[Waits under a function whose name matches are idle, and nothing under it is a cause]:REGEX: '
	'*-i+[A perf.data, an Optick capture or an XRay log (default\: perf.data; - for standard input)]:FILE:_files'
	'*--input=[A perf.data, an Optick capture or an XRay log (default\: perf.data; - for standard input)]:FILE:_files'
	'*--native[In stacks of Python, Java or JavaScript, also show the interpreter'\''s own frames]'
	'*-o+[Where to write; - for standard output]:FILE:_files'
	'*--output=[Where to write; - for standard output]:FILE:_files'
	'*-P+[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--trace-path=[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--slower-than=[Only calls that took at least TIME, such as 5ms]:TIME: '
	'*--weight=[wall (default), cpu, blocked, idle, busy, causes or operations (of io_uring and aio), in nanoseconds, or calls\: what folded counts, and what pprof shows first]:WEIGHT:(wall cpu blocked calls idle busy causes operations)'
	'*--why[With seccomp\: give the first stack that needed each syscall]'
	'*-Z[Only calls that returned an error]'
	'*--failed[Only calls that returned an error]'
) ;;
diff) flags=(
	'*--busy=[Waits under a function whose name matches are causes]:REGEX: '
	'*--idle=[Waits under a function whose name matches are idle, and nothing under it is a cause]:REGEX: '
	'*--json[Print every row, as JSON]'
	'*--native[In stacks of Python, Java or JavaScript, also show the interpreter'\''s own frames]'
	'*--top=[Show N rows of each table]:N|all: '
	'*-e+[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*--trace=[Only these syscalls, as in openat,%net,!futex]:CALLS: '
	'*-P+[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--trace-path=[Only calls on this file, or beneath this folder]:PATH:_files'
	'*--slower-than=[Only calls that took at least TIME, such as 5ms]:TIME: '
	'*-Z[Only calls that returned an error]'
	'*--failed[Only calls that returned an error]'
) ;;
dump) flags=(
	'*--header[Only the header, the events and the features]'
	'*-i+[Read FILE, or - for standard input (default\: perf.data)]:FILE:_files'
	'*--input=[Read FILE, or - for standard input (default\: perf.data)]:FILE:_files'
	'*--json[Print one JSON document]'
	'*--stats[Only how many records there are of each type and event]'
) ;;
repair) flags=(
	'*-i+[Read FILE, or - for standard input (default\: perf.data)]:FILE:_files'
	'*--input=[Read FILE, or - for standard input (default\: perf.data)]:FILE:_files'
	'*-o+[Write FILE, and keep an existing one as FILE.old]:FILE:_files'
	'*--output=[Write FILE, and keep an existing one as FILE.old]:FILE:_files'
) ;;
check) flags=(
	'*--patched-kernel[Take timer samples although this kernel'\''s version is one that they can lock up]'
) ;;
esac
# end of what `make manual` writes

if ((CURRENT == 2)); then
	_describe command subcommands
	return
fi
if ((dashes < CURRENT)); then
	shift $dashes words
	((CURRENT -= dashes))
	_normal
	return
fi
shift words
((CURRENT--))
_arguments -s -S $flags '--help[List the options]' '*:recording:_files'
