callboard-dump(1)

; `make manual` writes what follows from --help

# NAME

callboard-dump - List a perf.data record by record

# SYNOPSIS

callboard dump [OPTION...] [FILE]

# DESCRIPTION

Lists a perf.data from callboard, perf, hiperf or simpleperf: its header, events, records and features, with their offsets, and then the counts. Also lists Optick and Brofiler captures and XRay logs.

# OPTIONS

*--header*
	Only the header, the events and the features

*-i, --input=FILE*
	Read FILE, or - for standard input (default: perf.data)

*--json*
	Print one JSON document

*--stats*
	Only how many records there are of each type and event

; end of what `make manual` writes
# EXAMPLES

Count the records of a file:

```
callboard dump --stats perf.data
```

# SEE ALSO

*callboard*(1), *callboard-repair*(1)
