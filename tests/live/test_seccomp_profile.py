"""A profile made from a run of redis lets it start and serve, and refuses what it did not use."""

import json
import shutil
import socket

import pytest

from attaching import background, recording
from containers import wait_until
from exports import SHOWN_FUNCTION, SHOWN_THREAD, Recording
from harness import callboard, record
from roots import make_root

ALWAYS = {"exit", "exit_group", "futex", "restart_syscall", "rt_sigreturn"}
REDIS = ["/opt/redis-server", "--port", "0", "--unixsocket", "/data/r.sock", "--dir", "/data",
         "--save", "", "--appendonly", "yes"]


def make_profile(data, *flags, status=0):
    done = callboard("export", "-i", data, "--format", "seccomp", *flags, "-o", "-", status=status)
    return done.stdout, done.stderr


def allowed(profile):
    return {name for rule in json.loads(profile)["syscalls"] for name in rule["names"]
            if rule["action"] == "SCMP_ACT_ALLOW"}


def ask(folder, command):
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(30)
        try:
            client.connect(str(folder / "r.sock"))
        except OSError:
            return None
        client.sendall(command.encode() + b"\r\n")
        return client.recv(4096).decode()


def start_and_serve(runtime, name, root, folder, profile):
    folder.mkdir()
    runtime.start(name, root, *REDIS, mounts={"/data": folder}, seccomp=profile)
    wait_until(lambda: ask(folder, "PING") == "+PONG\r\n", "redis")
    assert ask(folder, "SET key value") == "+OK\r\n"
    assert ask(folder, "GET key") == "$5\r\nvalue\r\n"


@pytest.mark.needs("redis-check-rdb")
@pytest.mark.parametrize("runtime", ["runc", "docker"], indirect=True)
def test_redis_runs_under_its_profile(runtime, sandbox, tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("r")
    root = make_root(folder / "root", {REDIS[0]: shutil.which("redis-check-rdb")})
    profile = folder / "profile.json"
    profile.write_text('{"defaultAction": "SCMP_ACT_ALLOW"}')
    with recording(data, "--container", "first", "--wait", sandbox=sandbox):
        # Docker has a profile of its own.
        start_and_serve(runtime, "first", root, folder / "1",
                        profile if runtime.name == "runc" else None)
    runtime.remove("first")

    text, warnings = make_profile(data)
    assert "missed" not in warnings and "no container runtime" not in warnings
    assert {"execve", "bind", "accept4", "epoll_wait"} <= allowed(text)
    assert not {"mount", "pivot_root", "unshare", "seccomp", "sethostname"} & allowed(text)
    reasons = {rule["names"][0]: rule["comment"]
               for rule in json.loads(make_profile(data, "--why")[0])["syscalls"]}
    assert "main > initServer > " in reasons["bind"]

    profile.write_text(text)
    start_and_serve(runtime, "second", root, folder / "2", profile)
    refused = runtime.run("third", root, "/bin/mkfifo", "/tmp/pipe", seccomp=profile, status=1)
    assert "/tmp/pipe: Operation not permitted" in refused.stderr
    runtime.run("fourth", root, "/bin/mkfifo", "/tmp/pipe")


def test_a_plain_command_keeps_all_its_calls_and_hostile_names_stay_text(tmp_path):
    odd = Recording(tmp_path)
    text, warnings = make_profile(odd.data, "--why")
    assert allowed(text) == set(odd.by_syscall("calls")) | ALWAYS
    assert "no container runtime" in warnings
    reasons = {rule["names"][0]: rule["comment"] for rule in json.loads(text)["syscalls"]}
    assert reasons["clock_nanosleep"].startswith(SHOWN_THREAD + ": ")
    assert f"second_worker > {SHOWN_FUNCTION} > " in reasons["getsid"]


def test_a_filtered_or_cut_recording_is_refused(data):
    record(data, "true", flags=["-e", "openat"])
    assert "was filtered" in make_profile(data, status=1)[1]
    record(data, "ls", "-R", "/usr/include")
    assert "takes no filter" in make_profile(data, "--failed", status=2)[1]
    data.write_bytes(data.read_bytes()[:data.stat().st_size // 2])
    assert make_profile(data, status=1)[0] == ""


def test_a_missed_start_is_a_warning(data):
    with background(["sh", "-c", "while :; do sleep 0.01; done"]) as shell:
        callboard("record", "-o", data, "-p", shell.pid, "--duration", "300ms")
    text, warnings = make_profile(data)
    assert "missed the start" in warnings and "wait4" in allowed(text)


def test_a_recording_that_lost_calls_is_refused(data):
    storm = "kill -STOP $PPID; dd if=/dev/zero of=/dev/null bs=1 count=100000; kill -CONT $PPID"
    record(data, "sh", "-c", storm, flags=["--buffer-size", "1M"])
    assert "lost calls" in make_profile(data, status=1)[1]
    done = callboard("export", "-i", data, "--format", "folded", "-o", "-")
    assert "calls are missing" in done.stderr


def test_what_was_refused_stays_refused(runc, sandbox, tmp_path, data):
    root = make_root(tmp_path / "root", {})
    profile = tmp_path / "profile.json"
    rule = {"names": ["mknodat"], "action": "SCMP_ACT_ERRNO", "errnoRet": 38}
    profile.write_text(json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}))
    words = runc.command_line("refused", root, ["/bin/mkfifo", "/tmp/pipe"], [], seccomp=profile)
    sandbox.callboard("record", "-o", data, "--", *words, status=1)
    text = make_profile(data)[0]
    assert rule in json.loads(text)["syscalls"]
    assert not {"mknodat", "mount"} & allowed(text)
