callboard-check(1)

; `make manual` writes what follows from --help

# NAME

callboard-check - Say whether this machine can record

# SYNOPSIS

callboard check [OPTION...]

# DESCRIPTION

Say whether this machine can record and, for each thing missing, what to do.

Run it as you would run *callboard record*, with sudo or in the same container. The exit status is 0 if recording works, even with limits, and 1 if not.

# OPTIONS

*--patched-kernel*
	Take timer samples although this kernel's version is one that they can lock up

; end of what `make manual` writes
# EXAMPLES

```
sudo callboard check
```

# SEE ALSO

*callboard*(1), *callboard-record*(1), *capabilities*(7)
