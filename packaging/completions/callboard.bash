# shellcheck shell=bash disable=SC2154 # _init_completion sets cur, prev, words, cword and split

_callboard_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$cur")
}

_callboard() {
	local cur prev words cword split i
	_init_completion -s || return

	# A flag that ends in = takes a value.
	# `make manual` writes what follows from --help
	local -A flags=(
		[record]='-e= --trace= -P= --trace-path= --slower-than= -Z --failed -a --all --cgroup= --children --container= --pod= -p= --pid= -t= --tid= --unit= --wait --buffer-size= --duration= -F= --freq= --no-off-cpu --patched-kernel --sampled --summary -s= --string-limit= --unwind= --user= --max-size= -o= --output= -z --compress --keep= --last= --on-rotate= --rotate= --trigger= --trigger-interval= --help'
		[trace]='-e= --trace= --native -P= --trace-path= --slower-than= -Z --failed -a --all --cgroup= --children --container= --pod= -p= --pid= -t= --tid= --unit= --wait --buffer-size= -c --counts --duration= --events -i= --input= --json -k --stacks -o= --output= -s= --string-limit= --time-of-day --unwind= --user= --help'
		[top]='--busy= --idle= --native -a --all --cgroup= --children --container= --pod= -p= --pid= -t= --tid= --unit= --wait --buffer-size= --duration= --patched-kernel --sampled -s= --string-limit= --unwind= --user= -d= --delay= --json -n= --frames= --last= -o= --output= --help'
		[agent]='-e= --trace= -P= --trace-path= --slower-than= -Z --failed -a --all --cgroup= --children --container= --pod= -p= --pid= -t= --tid= --unit= --wait --buffer-size= --duration= -F= --freq= --patched-kernel --summary -s= --string-limit= --unwind= --user= --forget-after= --listen= --max-series= --help'
		[report]='--busy= --by= --html= --idle= -i= --input= --json --native --top= -e= --trace= -P= --trace-path= --slower-than= -Z --failed --help'
		[export]='--busy= -e= --trace= -f= --format= --idle= -i= --input= --native -o= --output= -P= --trace-path= --slower-than= --weight= --why -Z --failed --help'
		[diff]='--busy= --idle= --json --native --top= -e= --trace= -P= --trace-path= --slower-than= -Z --failed --help'
		[dump]='--header -i= --input= --json --stats --help'
		[repair]='-i= --input= -o= --output= --help'
		[check]='--patched-kernel --help'
	)
	local -A values=(
		[-P]='_files'
		[--trace-path]='_files'
		[--cgroup]='_files'
		[-p]='_pids'
		[--pid]='_pids'
		[--unwind]='kernel user none'
		[--user]='_users'
		[-o]='_files'
		[--output]='_files'
		[--on-rotate]='_files'
		[-i]='_files'
		[--input]='_files'
		[--by]='cause peer request lock path syscall stack file process thread container'
		[--html]='_files'
		[-f]='folded pprof trace-event optick xray seccomp'
		[--format]='folded pprof trace-event optick xray seccomp'
		[--weight]='wall cpu blocked calls idle busy causes operations'
	)
	# end of what `make manual` writes

	if ((cword == 1)); then
		_callboard_offer -W "${!flags[*]} --help --version"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	local known=" ${flags[${words[1]}]-} "
	if [[ $known == *" $prev= "* ]]; then
		case ${values[$prev]-} in
		_files) _filedir ;;
		_pids) _pids ;;
		_users) _callboard_offer -u ;;
		*) _callboard_offer -W "${values[$prev]-}" ;;
		esac
	elif [[ $cur == -* ]]; then
		_callboard_offer -W "${known//=/}"
	elif [[ $split == false ]]; then
		_filedir
	fi
}

complete -F _callboard callboard
