callboard-repair(1)

; `make manual` writes what follows from --help

# NAME

callboard-repair - Make a perf.data that perf opens from a damaged one

# SYNOPSIS

callboard repair [OPTION...] [FILE]

# DESCRIPTION

Makes a perf.data that perf opens from one that was cut short or whose recorder died. It also turns pipe mode, compression and newer attributes into the plain file that every viewer reads. callboard's other commands need no repair.

# OPTIONS

*-i, --input=FILE*
	Read FILE, or - for standard input (default: perf.data)

*-o, --output=FILE*
	Write FILE, and keep an existing one as FILE.old

; end of what `make manual` writes
# EXAMPLES

Give perf the file of a recorder that was killed:

```
callboard repair -i perf.data -o whole.data
```

# SEE ALSO

*callboard*(1), *callboard-dump*(1)
