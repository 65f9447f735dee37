#!/bin/sh
# Runs in a guest, and leaves NAME.data, NAME.log and NAME.status for each scenario.
# The kernel's command line sets $cgroups to v1 or v2.

start() {
	name=$1
	shift
	callboard record -o "$name.data" "$@" 2>"$name.log" &
	recorder=$!
	until grep -qE '^callboard: (recording|waiting)' "$name.log" || ! kill -0 $recorder; do
		sleep 0.3
	done 2>/dev/null
}

finish() {
	wait "$recorder"
	echo $? >"$name.status"
}

stop() {
	kill "$recorder"
	finish
}

record() {
	name=$1
	shift
	callboard record -o "$name.data" "$@" 2>"$name.log"
	echo $? >"$name.status"
}

# in_cgroup PATH COMMAND...
in_cgroup() {
	mkdir -p "$tree/$1"
	folder=$tree/$1
	shift
	sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$folder" "$@"
}

# as_container NAME DIGIT COMMAND...: as Docker lays one out, with an id of 64 times that digit.
as_container() {
	id=$(printf '%064d' 0 | tr 0 "$2")
	mkdir -p "/var/lib/docker/containers/$id"
	echo "{\"Name\": \"/$1\"}" >"/var/lib/docker/containers/$id/config.v2.json"
	shift 2
	in_cgroup "docker/$id" "$@"
}

await() {
	for gate in "$@"; do
		until [ -e "$gate.ready" ]; do sleep 0.3; done
	done
}

if [ "${cgroups:?}" = v1 ]; then
	mount -t tmpfs tmpfs /sys/fs/cgroup
	for controllers in cpu,cpuacct pids none,name=systemd; do
		mkdir "/sys/fs/cgroup/${controllers#*=}"
		mount -t cgroup -o $controllers cgroup "/sys/fs/cgroup/${controllers#*=}"
	done
	# As Cilium has it: a v2 tree that no runtime uses.
	mkdir -p /run/cilium/cgroupv2
	mount -t cgroup2 cgroup2 /run/cilium/cgroupv2
	tree=/sys/fs/cgroup/pids
	unit_tree=/sys/fs/cgroup/systemd
else
	tree=/sys/fs/cgroup
	unit_tree=$tree
	mount -t cgroup2 cgroup2 $tree
fi

callboard check >check.log
dmesg | grep 'Dynamic Preempt' | tail -n 1 >preempt.log
dmesg | grep 'CPU features' >features.log
nproc >cpus.log

record frames -F 199 -- frame_kinds
record frames_copied -F 199 --unwind user -- frame_kinds
# One CPU's ring holds a stack copy for every call, however late the recorder teaches the rules.
record summary -F 0 --summary --buffer-size 64M -- first_work 5000 /tmp 4
record rivals -F 199 -e faccessat --buffer-size 64M -- rivals 1000
record failed -F 0 -e faccessat --failed -- rivals 100
record stopped -F 0 -e faccessat --buffer-size 512K -- rivals 3000 stop

for program in /opt/go-*-switches; do
	for scene in ids memory clock callers nap; do
		record "${program##*/}-$scene" -F 199 -- "$program" $scene
	done
done
for program in /opt/go-*-cgo; do
	record "${program##*/}" -F 0 -- "$program"
done

record beside -F 0 -- other_profiler >beside_output.log
# shellcheck disable=SC2016 # the inner shell expands it
record maps -F 0 -- sh -c 'cat /proc/$PPID/fdinfo/*' >maps_output.log

if [ -e /opt/setpriv ]; then
	echo 2 >/proc/sys/kernel/perf_event_paranoid
	chmod 777 .
	capabilities=+bpf,+perfmon,+sys_ptrace
	/opt/setpriv --reuid=65534 --inh-caps=$capabilities --ambient-caps=$capabilities \
		callboard record -o capable.data -- first_work 100 2>capable.log
	echo $? >capable.status

	dd if=/dev/zero of=/tmp/file bs=1M count=1
	while read -r engine command; do
		# shellcheck disable=SC2086 # several words
		record "$engine" -F 0 -- $command >"${engine}_output.log" </dev/null
	done </fio_jobs
	ip link set lo up
	for scene in fixed paths multishot overflow; do
		(cd /tmp && callboard trace -- operations $scene) >"$scene.log"
	done

	cpu=/sys/devices/system/cpu/cpu3/online
	echo 0 >$cpu
	record late_cpu -F 0 -e getppid -- sh -c "echo 1 >$cpu; taskset 8 first_work 100"
fi

first_work 100 /tmp/attach 4 &
tenant=$!
await /tmp/attach
start attach -F 0 -p $tenant
touch /tmp/attach
finish

start wait -F 0 --container late --wait
as_container decoy 1 outside_work 100
as_container late 2 first_work 100
stop

(tree=$unit_tree && in_cgroup system.slice/app.service/worker first_work 100 /tmp/unit1) &
(tree=$unit_tree && in_cgroup system.slice/other.service outside_work 100 /tmp/unit2) &
await /tmp/unit1 /tmp/unit2
start unit -F 0 --unit app
touch /tmp/unit1 /tmp/unit2
while pidof first_work outside_work >/dev/null; do sleep 0.3; done
stop

as_container web 3 first_work 100 /tmp/all &
await /tmp/all
start all -F 99 -a
touch /tmp/all
as_container db 4 second_work 70
outside_work 50
while pidof first_work >/dev/null; do sleep 0.3; done
stop
callboard report -i all.data --by container >by_container.log
callboard report -i all.data --by process >by_process.log

record wakers -F 0 -- wakers /dev/nvme0n1

if [ "$cgroups" = v1 ]; then
	quota=/sys/fs/cgroup/cpu,cpuacct/quota
	limit=cpu.cfs_quota_us
else
	quota=/sys/fs/cgroup/quota
	limit=cpu.max
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
fi
mkdir "$quota"
echo 20000 >"$quota/$limit"
record quota -F 99 -- sh -c "echo \$\$ >$quota/cgroup.procs; exec starved 400"
cat "$quota/cpu.stat" >cpu_stat.log

crossed_locks &
stuck=$!
until [ "$(cat /proc/$stuck/task/*/wchan | grep -o futex_ | wc -l)" -ge 3 ]; do sleep 0.3; done
record deadlock -F 0 -p $stuck --duration 1s
kill $stuck

rm /tmp/attach /tmp/attach.ready
first_work 1 /tmp/attach 2 &
tenant=$!
await /tmp/attach
start sampled -F 99 -a --sampled
sleep 1
touch /tmp/attach
wait $tenant
stop

dmesg -r | grep '^<[0-4]>' >kernel.log
