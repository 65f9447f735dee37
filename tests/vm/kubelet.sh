#!/bin/sh
# Runs in the guest of kubelet.py: a node with no API server, whose pods are static ones.
# $METRICS_PORT and $METRICS_PATH are those of the DaemonSet's annotations.
set -eux
exec >/out/story.log 2>&1
export PATH=/bin:/opt CONTAINERD_NAMESPACE=k8s.io

await() { timeout 600 sh -c "until $1; do sleep 2; done"; }
pods='wget -qO- http://127.0.0.1:10255/pods'
finish() {
	$pods >/out/last_pods.json || true
	cp -r /var/log/pods /out/logs
	dmesg >/out/kernel.log
}
trap finish EXIT

mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /var /dev/pts
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /var
mkdir -p /var/log /var/lib/kubelet /manifests
mount --make-rshared /
insmod /overlay.ko
insmod /veth.ko
hostname node
ip link set lo up
echo '127.0.0.1 localhost node' >/etc/hosts
echo 'root:x:0:0::/root:/bin/sh' >/etc/passwd
touch /etc/resolv.conf
cat /proc/sys/kernel/random/uuid >/etc/machine-id
{ uname -r && kubelet --version && containerd --version && runc --version; } >/out/versions

containerd >/out/containerd.log 2>&1 &
await '[ -S /run/containerd/containerd.sock ]'
for image in /images/*; do
	ctr images import "$image"
	rm "$image"
done
cp /pods/callboard.json /manifests
kubelet --config=/etc/kubelet.json >/out/kubelet.log 2>&1 &

# The neighbour starts after the agent, as most pods do.
await "$pods | grep -q '\"ready\":true'"
address=$($pods | sed 's/.*"podIP":"\([^"]*\)".*/\1/')
agent=http://$address:$METRICS_PORT
id=$($pods | sed 's,.*"containerID":"containerd://\([^"]*\)".*,\1,')
cgroup=$(find /sys/fs/cgroup -name "$id")
cp /pods/web.json /manifests
await "grep -qs 'The shop is' /var/log/pods/shop_*/*/*.log"

# On an emulator the agent can be a minute behind. It must have seen the shop serve.
await "wget -qO /out/first.metrics $agent$METRICS_PATH &&
	grep -q 'pod=.web-node.*cause=.peer' /out/first.metrics"
wget -O /out/profile.pb.gz "$agent/debug/pprof/profile?seconds=10"
cp "$cgroup/memory.peak" /out/agent.peak

# `kubectl exec` needs an API server, so containerd is asked directly.
ctr tasks exec --exec-id record "$id" \
	/callboard record --pod shop/web-node --duration 10s -o - >/out/pod.data 2>/out/record.log
ctr tasks exec --exec-id count "$id" \
	/callboard agent --pod shop/web-node --summary --listen :9775 --duration 30s \
	>/out/count.log 2>&1 &
await "wget -qO /out/pod.metrics http://$address:9775/metrics &&
	grep -q '^callboard_syscalls_total.*sendto' /out/pod.metrics"
wait $!
wget -O /out/last.metrics "$agent$METRICS_PATH"
(cd "$cgroup" && cp memory.peak memory.max memory.events cpu.max cpu.stat /out)
$pods >/out/pods.json

# A link keeps the log after the kubelet has removed the pod's folder.
ln "$(realpath /var/log/containers/callboard-*)" /var/agent.log
rm /manifests/callboard.json
await "[ ! -e $cgroup ]"
cp /var/agent.log /out
touch /out/finished
