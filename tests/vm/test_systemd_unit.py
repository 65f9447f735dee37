"""packaging/callboard@.service under a real systemd, which a guest lets us start."""

import shutil
from pathlib import Path

import pytest

from attaching import tenant, whole_calls_from
from guest import Guest
from harness import BUILD, ROOT, report

SYSTEMD = Path("/lib/systemd/systemd")

# systemd must be pid 1, so it gets a pid namespace. The story is its one job.
SCRIPT = r"""
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -p /var/lib
cd /etc/systemd/system
for name in sysinit basic; do printf '[Unit]\nDefaultDependencies=no\n' >$name.target; done
printf '[Service]\nExecStart=/bin/sh -c "/opt/tenant 100; exec sleep 1000"\n' >app.service
printf '[Service]\nType=oneshot\nExecStart=/bin/sh -ex /story\nExecStopPost=/bin/poweroff -f
StandardOutput=append:/out/log\n' >story.service
mkdir callboard@.service.d
printf '[Service]\nStandardOutput=append:/out/log\n' >callboard@.service.d/log.conf

cat >/story <<'END'
await() { timeout 60 sh -c "until $1; do sleep 0.2; done"; }
files=/var/lib/callboard/app
systemctl start callboard@app
await "grep -q '^callboard: waiting' /out/log"
systemctl start app
pid=$(systemctl show --value -p MainPID app)
await "grep -q sleep /proc/$pid/comm"
systemctl reload callboard@app
await "ls $files/*Z"
cp $files/*Z /out/reloaded.data
kill -SEGV $pid
await '[ $(grep -c "^callboard: waiting" /out/log) = 2 ]'
cp $files/perf.data.old /out/ended.data
ls $files >/out/files
systemctl stop callboard@app
systemctl show --value -p Result callboard@app >/out/result
END
container=test unshare -pf --mount-proc /lib/systemd/systemd --unit=story.service --show-status=no
"""


@pytest.mark.skipif(not SYSTEMD.exists(), reason="systemd is not installed")
def test_the_flight_recorder_follows_a_service(tmp_path):
    out = Guest("linux-image-cloud-amd64", cpus=2).boot(tmp_path, SCRIPT, {
        SYSTEMD: SYSTEMD,
        "/bin/systemctl": shutil.which("systemctl"),
        "/usr/local/bin/callboard": BUILD / "callboard-static",
        "/opt/tenant": tenant(),
        "/etc/os-release": "/etc/os-release",
        "/etc/systemd/system/callboard@.service": ROOT / "packaging/callboard@.service",
    })
    assert (out / "result").exists(), (out / "console").read_text() + (out / "log").read_text()
    assert (out / "result").read_text() == "success\n"
    assert sum(name.endswith("Z") for name in (out / "files").read_text().split()) == 2
    for name in "reloaded.data", "ended.data":
        assert whole_calls_from(report(out / name), "tenant_work") == 100
