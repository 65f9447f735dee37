"""-p, -t, --cgroup, --unit, --pod, --user, --duration and --wait, without a container runtime."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from attaching import (Gate, background, calls_by_caller, processes, recording, tenant,
                       whole_calls_from)
from containers import V2_TREE, entering, remove_cgroup, wait_until
from harness import CALLBOARD, call_counts, callboard, record, report, run, stacks_of, workload
from nodes import Node, container_id
from tracing import named, read_calls


@contextmanager
def waiting_tenant(gate, calls, work="tenant_work", threads=1, cgroup=None):
    command = [tenant(work), calls, gate.path, threads]
    if cgroup:
        cgroup.mkdir(parents=True, exist_ok=True)
        command = entering(cgroup) + command
    with background([str(word) for word in command]) as process:
        gate.await_arrival()
        yield process


def record_tenants(data, tmp_path, flags, cgroups, **options):
    """Runs 100 calls from each function in {function: cgroup}; returns the report."""
    gates = [Gate(tmp_path, uuid.uuid4().hex) for _ in cgroups]
    with ExitStack() as stack:
        tenants = [stack.enter_context(waiting_tenant(gate, 100, work, cgroup=cgroup))
                   for gate, (work, cgroup) in zip(gates, cgroups.items())]
        with recording(data, *flags, **options):
            for gate, process in zip(gates, tenants):
                gate.open()
                assert process.wait(60) == 0
    return report(data)


@pytest.mark.core
def test_processes_with_all_their_threads(data, tmp_path):
    gates = [Gate(tmp_path, name) for name in "abc"]
    with waiting_tenant(gates[0], 100, "first_work", threads=5) as first, \
            waiting_tenant(gates[1], 70, "second_work") as second, \
            waiting_tenant(gates[2], 100, "outside_work") as outside, \
            recording(data, "-p", f"{first.pid},{second.pid}", ends_itself=True):
        gates[2].open()
        outside.wait(60)
        gates[0].open()
        gates[1].open()
    assert calls_by_caller(report(data)) == {"first_work": 500, "second_work": 70}
    assert b"outside_work" not in data.read_bytes()


def test_children_of_an_attached_process(data):
    script = f"read word; {tenant()} 10; {tenant()} 20; true"
    with background(["sh", "-c", script], stdin=subprocess.PIPE) as shell, \
            recording(data, "-p", shell.pid, ends_itself=True):
        shell.communicate(b"go\n")
    assert whole_calls_from(report(data), "tenant_work") == 30


def test_threads_without_their_siblings(data, tmp_path):
    gate = Gate(tmp_path)
    with waiting_tenant(gate, 100, threads=5) as process:
        tids = sorted(set(map(int, os.listdir(f"/proc/{process.pid}/task"))) - {process.pid})[:2]
        with recording(data, "-t", f"{tids[0]},{tids[1]}", ends_itself=True):
            gate.open()
        assert process.wait(60) == 0
    result = report(data, "--by", "thread")
    assert calls_by_caller(result) == {"tenant_work": 200}
    assert sorted(row["tid"] for row in result["threads"]) == tids


def test_a_thread_given_as_a_process_is_explained(data, tmp_path):
    with waiting_tenant(Gate(tmp_path), 1, threads=2) as process:
        tid, = set(os.listdir(f"/proc/{process.pid}/task")) - {str(process.pid)}
        done = callboard("record", "-o", data, "-p", tid, status=1)
    assert f"use -p {process.pid} or -t {tid}" in done.stderr
    assert not data.exists()


def test_duration_ends_the_recording_and_not_the_process(data, tmp_path):
    gate = Gate(tmp_path)
    with waiting_tenant(gate, 1) as process:
        callboard("record", "-o", data, "-p", process.pid, "--duration", "300ms", timeout=60)
        gate.open()
        assert process.wait(60) == 0
    counts = call_counts(report(data))
    assert counts["clock_nanosleep"] > 0 and "getppid" not in counts


@pytest.mark.parametrize("spell", [
    lambda path: path, lambda path: f"{path}/", lambda path: path.relative_to(V2_TREE),
    lambda path: f"/{path.relative_to(V2_TREE)}",
], ids=["absolute", "slash", "relative", "as-in-proc"])
def test_cgroup_with_its_subtree(data, tmp_path, top, spell):
    result = record_tenants(data, tmp_path, ["--cgroup", spell(top / "in")], {
        "first_work": top / "in", "second_work": top / "in/a/b", "outside_work": top / "inn"})
    assert calls_by_caller(result) == {"first_work": 100, "second_work": 100}
    assert b"outside_work" not in data.read_bytes()


def test_the_recorder_leaves_itself_out_of_its_cgroup(data, tmp_path, top):
    record_tenants(data, tmp_path, ["--cgroup", top], {"tenant_work": top}, prefix=entering(top))
    assert processes(data, "comm") == ["tenant_work"]


def test_unit_means_the_system_managers(data, tmp_path, top):
    unit = f"{top.name}-app"
    result = record_tenants(data, tmp_path, ["--unit", unit], {
        "first_work": top / f"system.slice/{unit}.service",
        "outside_work": top / f"user.slice/user@1000.service/app.slice/{unit}.service"})
    assert calls_by_caller(result) == {"first_work": 100}
    assert result["scope"] == f"{unit}.service"


@pytest.mark.parametrize("flag", ["--unit", "--cgroup"])
def test_waiting_takes_the_first_call_and_no_other_cgroup(data, tmp_path, top, flag):
    unit = top / f"{top.name}-late.service"
    with recording(data, flag, unit.name if flag == "--unit" else unit, "--wait"):
        for work, cgroup in ("outside_work", top / "decoy.service"), ("first_work", unit):
            cgroup.mkdir()
            run(*entering(cgroup), tenant(work), 100)
    result = report(data)
    assert calls_by_caller(result) == {"first_work": 100}
    assert call_counts(result)["execve"] == 1
    assert b"outside_work" not in data.read_bytes() and b"decoy" not in data.read_bytes()


def test_duration_runs_from_the_end_of_the_wait(data, tmp_path, top):
    with recording(data, "--cgroup", top / "late", "--wait", "--duration", "100ms",
                   ends_itself=True) as recorder:
        with pytest.raises(subprocess.TimeoutExpired):
            recorder.wait(0.5)
        with waiting_tenant(Gate(tmp_path), 1, cgroup=top / "late"):
            recorder.wait(60)
    assert call_counts(report(data))


@pytest.mark.core
def test_waiting_follows_a_task_from_one_new_cgroup_to_the_next(data, top):
    script = f"""
        mkdir {top}/monitor {top}/late
        echo $$ >{top}/monitor/cgroup.procs
        {tenant("outside_work")} 1
        echo $$ >{top}/late/cgroup.procs
        exec {tenant("first_work")} 100"""
    with recording(data, "--cgroup", top / "late", "--wait") as recorder:
        # Stopped, it cannot refuse the first cgroup before the task has left it.
        recorder.send_signal(signal.SIGSTOP)
        run("sh", "-ec", script)
        recorder.send_signal(signal.SIGCONT)
    result = report(data)
    assert calls_by_caller(result) == {"first_work": 100}
    assert call_counts(result)["execve"] == 1


@pytest.mark.parametrize("layout", Node.LAYOUTS)
def test_pod_with_a_label_for_each_container(data, tmp_path, top, sandbox, layout):
    cgroups = Node(sandbox, top, layout).three_containers()
    result = record_tenants(data, tmp_path, ["--pod", "shop/web-0"], cgroups, sandbox=sandbox)
    assert calls_by_caller(result) == {"first_work": 100, "second_work": 100}
    runtime = "cri-o" if "cri-o" in layout else "containerd"
    labels = {f"{name} ({runtime} {container_id(name)[:8]})"
              for name in ("shop/web-0/app", "shop/web-0/side-car")}
    assert {row["name"] for row in result["containers"]} == labels
    table = callboard("report", "-i", data, "--by", "container").stdout
    assert all(label in table for label in labels)
    assert {"namespace": "shop", "pod": "web-0", "container": "app", "runtime": runtime,
            "id": container_id("shop/web-0/app")} in processes(data, "labels")


@pytest.mark.parametrize("typed", [
    "side-car", "shop/web-0/side-car", container_id("shop/web-0/side-car")[:12].upper(),
    "containerd://" + container_id("shop/web-0/side-car")], ids=["name", "full", "prefix", "url"])
def test_container_of_a_pod(data, tmp_path, top, sandbox, typed):
    cgroups = Node(sandbox, top, "containerd-systemd").three_containers()
    result = record_tenants(data, tmp_path, ["--container", typed], cgroups, sandbox=sandbox)
    assert calls_by_caller(result) == {"second_work": 100}


def test_unknown_and_ambiguous_names_list_the_candidates(data, top, sandbox):
    for cgroup in Node(sandbox, top, "cri-o").three_containers().values():
        cgroup.mkdir(parents=True)
    for flag, typed, cause in (("--container", "app", "fits 2 containers"),
                               ("--container", "ap", 'no container named "ap"'),
                               ("--pod", "web-0", "fits 2 pods"),
                               ("--pod", "shop/web", 'no pod named "shop/web"')):
        message = sandbox.callboard("record", "-o", data, flag, typed, status=1).stderr
        assert cause in message and "shop/web-0" in message and "staging/web-0" in message


@pytest.mark.core
@pytest.mark.parametrize("flags", [("--pod", "shop/late"), ("--container", "shop/late/app")],
                         ids=["pod", "container"])
def test_waiting_for_a_name_that_the_kubelet_writes_late(data, tmp_path, top, sandbox, flags):
    node = Node(sandbox, top, "containerd")
    gate = Gate(tmp_path)
    with recording(data, *flags, "--wait", sandbox=sandbox), \
            waiting_tenant(gate, 100, cgroup=node.cgroup("shop/late/app")) as process:
        node.link("shop/late/app")
        gate.open()
        process.wait(60)
    result = report(data)
    assert calls_by_caller(result) == {"tenant_work": 100}
    assert call_counts(result)["execve"] == 1


def test_containerd_names_a_container_before_the_kubelet_does(data, tmp_path, top, sandbox):
    cgroup = Node(sandbox, top, "containerd").cgroup("shop/early/app")
    identity = container_id("shop/early/app")
    bundle = sandbox.path(f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{identity}")
    bundle.mkdir(parents=True)
    (bundle / "config.json").write_text(json.dumps({"annotations": {
        "io.kubernetes.cri.sandbox-namespace": "shop", "io.kubernetes.cri.sandbox-name": "early",
        "io.kubernetes.cri.container-name": "app"}}))
    result = record_tenants(data, tmp_path, ["--cgroup", top], {"tenant_work": cgroup},
                            sandbox=sandbox)
    assert [row["name"] for row in result["containers"]] == [
        f"shop/early/app (containerd {identity[:8]})"]


def test_a_slow_name_does_not_hide_a_short_container_behind_it(data, tmp_path, top, sandbox):
    """The first cgroup's client answers only once the awaited container has come and gone."""
    node = Node(sandbox, top, "containerd")
    slow, short = top / "docker" / container_id("slow"), node.link("shop/job/app")
    client = tmp_path / "docker"
    client.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n"
                      f"until [ -e {tmp_path}/gone ]; do sleep 0.01; done\n")
    client.chmod(0o755)
    gate = Gate(tmp_path)
    with recording(data, "--container", "job/app", "--wait", sandbox=sandbox, ends_itself=True,
                   env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}), \
            waiting_tenant(Gate(tmp_path, "never"), 1, "outside_work", cgroup=slow):
        wait_until((tmp_path / "asked").exists, "the client")
        with waiting_tenant(gate, 100, cgroup=short) as process:
            time.sleep(0.5)
            gate.open()
            process.wait(60)
        remove_cgroup(short)
        (tmp_path / "gone").touch()
    assert calls_by_caller(report(data)) == {"tenant_work": 100}


def test_a_rootless_container_is_named_from_its_owners_store(data, tmp_path, top, sandbox):
    with sandbox.path("/etc/passwd").open("a") as accounts:
        accounts.write(f"owner:x:54321:54321::{tmp_path}:/bin/sh\n")
    store = tmp_path / ".local/share/containers/storage/overlay-containers"
    store.mkdir(parents=True)
    (store / "containers.json").write_text(
        json.dumps([{"id": container_id("mine"), "names": ["mine"]}]))
    os.mkfifo(store / "volatile-containers.json")
    cgroup = top / f"user.slice/libpod-{container_id('mine')}.scope"
    cgroup.mkdir(parents=True)
    os.chown(cgroup, 54321, 54321)
    result = record_tenants(data, tmp_path, ["--container", "mine"],
                            {"first_work": cgroup / "container"}, sandbox=sandbox)
    assert result["scope"] == f"mine (podman {container_id('mine')[:8]})"
    assert calls_by_caller(result) == {"first_work": 100}


def claim_in_runc(sandbox, root, name, cgroup):
    folder = sandbox.path(f"{root}/{name}")
    folder.mkdir(parents=True)
    cgroup.mkdir(parents=True, exist_ok=True)
    (folder / "state.json").write_text(json.dumps({"id": name, "cgroup_paths": {"": str(cgroup)}}))


def test_a_users_name_counts_for_their_own_cgroups_and_after_roots(data, top, sandbox):
    def found(name, status=0):
        return sandbox.callboard("record", "-o", data, "--container", name, "--duration", "1ms",
                                 "-F", "0", status=status).stderr

    (top / "user").mkdir()
    os.chown(top / "user", 54321, 54321)
    users = "/run/user/54321/runc"
    claim_in_runc(sandbox, "/run/runc", "till", top / "till")
    claim_in_runc(sandbox, users, "renamed", top / "till")
    claim_in_runc(sandbox, users, "stolen", top / "system")
    claim_in_runc(sandbox, users, "mine", top / "user/mine")
    assert "recording till (runc)" in found("till") and "recording mine (runc)" in found("mine")
    for name in "renamed", "stolen":
        assert f'no container named "{name}"' in found(name, status=1)

    claim_in_runc(sandbox, users, "till", top / "user/till")
    with background([*entering(top / "till"), "sleep", "100"]) as roots:
        wait_until((top / "till/cgroup.procs").read_text, "the process")
        with recording(data, "--container", "till", sandbox=sandbox):
            pass
    assert processes(data, "pid") == [roots.pid]


@pytest.mark.parametrize("typed, alias, file, unit", [
    ("cbd", "cbd.service", "cb.service", "cb.service"),
    ("cbd.service", "cbd.service", "cb.service", "cb.service"),
    ("cbd@eu.1", "cbd@.service", "cb@.service", "cb@eu.1.service"),
])
def test_a_units_alias(data, tmp_path, top, sandbox, typed, alias, file, unit):
    units = sandbox.path("/run/systemd/system")
    shutil.rmtree(units, ignore_errors=True)
    units.mkdir(parents=True)
    (units / file).touch()
    (units / alias).symlink_to(file)
    result = record_tenants(data, tmp_path, ["--unit", typed], {"first_work": top / unit},
                            sandbox=sandbox)
    assert result["scope"] == unit and calls_by_caller(result) == {"first_work": 100}


@pytest.mark.parametrize("flags", [[], ["--children"]])
def test_children_that_already_run(data, tmp_path, flags):
    gates = [Gate(tmp_path, name) for name in "abc"]
    script = 'sh -c "$0 100 $1; true" & $2 70 $3; wait'
    with background(["sh", "-c", script, tenant("first_work"), gates[0].path, tenant("second_work"),
                     gates[1].path]) as parent, \
            waiting_tenant(gates[2], 50, "outside_work") as outsider:
        for gate in gates:
            gate.await_arrival()
        hint = callboard("trace", "-p", parent.pid, *flags, "--duration", "1ms").stderr
        with recording(data, "-p", parent.pid, *flags, ends_itself=True):
            for gate, process in zip(gates[::-1], (outsider, None, parent)):
                gate.open()
                assert not process or process.wait(60) == 0
    assert ("2 children are already running" in hint) == (not flags)
    expected = {"first_work": 100, "second_work": 70} if flags else {}
    assert calls_by_caller(report(data)) == expected


def test_habits_from_perf_and_strace(data):
    with background(["sleep", "100"]) as first, background(["sleep", "100"]) as second:
        callboard("record", "-g", "-o", data, "-p", first.pid, second.pid, "--", "sleep", "0.1")
    assert sorted(processes(data, "pid")) == sorted([first.pid, second.pid])
    assert "with -i" in callboard("trace", data.name, cwd=data.parent, status=127).stderr


def test_attaching_to_busy_threads_never_pairs_two_calls(data):
    with background([workload("ping_pong.c")], stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        for _ in range(5):
            callboard("record", "-o", data, "-p", process.pid, "-e", "read", "--duration", "30ms")
            reads = [call for call in named(read_calls(data), "read") if not call.get("unfinished")]
            assert reads and all(call["ret"] == call["args"][2] for call in reads)


def test_a_command_outside_containers_starts_no_client(data, tmp_path, top):
    (top / "docker" / container_id("other")).mkdir(parents=True)
    client = tmp_path / "docker"
    client.write_text(f"#!/bin/sh\n: >{tmp_path}/asked\n")
    client.chmod(0o755)
    (top / "plain").mkdir()
    for cgroup in "plain", "docker/" + container_id("other"):
        run(*entering(top / cgroup), CALLBOARD, "record", "-o", data, "--", tenant(), 1,
            env={"PATH": str(tmp_path)})
        assert (tmp_path / "asked").exists() == (cgroup != "plain")


def test_user_runs_the_command_as_that_account(data):
    account = pwd.getpwnam("nobody")
    done = record(data, "sh", "-c", 'id; echo "$HOME $USER"; grep CapEff /proc/self/status',
                  flags=["--user", "nobody"], cwd="/")
    assert done.stdout.splitlines() == [run("id", "nobody").stdout.strip(),
                                        f"{account.pw_dir} nobody", "CapEff:\t" + 16 * "0"]
    assert not {"setresuid", "setgroups"} & set(call_counts(report(data)))
    refused = record(data, "true", flags=["--user", "no-such-user"], status=125)
    assert 'no user "no-such-user"' in refused.stderr


def test_a_recorder_in_a_pid_namespace_uses_its_pids(data):
    done = run("unshare", "--pid", "--fork", "--mount-proc", CALLBOARD, "record", "-o", data, "--",
               "sh", "-c", f"echo $$; exec {tenant()} 100")
    result = report(data)
    assert processes(data, "pid") == [int(done.stdout)]
    assert whole_calls_from(result, "tenant_work") == 100


def test_attaching_in_a_pid_namespace(data, tmp_path):
    gate = Gate(tmp_path)
    script = (f"{tenant()} 100 {gate.path} 3 & until [ -e {gate.path}.ready ]; do sleep 0.01; done;"
              'exec "$@" -p $!')
    with recording(data, ends_itself=True,
                   prefix=["unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script,
                           "sh"]):
        gate.open()
    result = report(data)
    assert processes(data, "pid") == [2]
    assert calls_by_caller(result) == {"tenant_work": 300}


def test_a_binary_that_vanished_is_counted_and_shown_by_build_id(data, tmp_path, top):
    program = Path(shutil.copy(tenant("first_work"), tmp_path / "app"))
    with recording(data, "--cgroup", top, env={"HOME": str(tmp_path)}) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        run(*entering(top), program, 100)
        program.unlink()
        recorder.send_signal(signal.SIGCONT)
    result = report(data)
    assert result["lost"]["binaries"] == 1
    stack, = stacks_of(result, "getppid")
    frame = result["frame_table"][stack["frame_ids"][1]]
    assert (stack["calls"], stack["complete"]) == (100, False)
    assert frame["build_id"] in run("readelf", "-n", tenant("first_work")).stdout.split()
    assert stack["frames"][1].startswith("app+0x")


def test_a_binary_replaced_while_it_runs(data, tmp_path):
    program = Path(shutil.copy(tenant("first_work"), tmp_path / "app"))
    gate = Gate(tmp_path)
    with background([program, "100", gate.path]) as process:
        gate.await_arrival()
        program.unlink()
        shutil.copy(tenant("second_work"), program)
        with recording(data, "-p", process.pid, ends_itself=True, env={"HOME": str(tmp_path)}):
            gate.open()
    assert calls_by_caller(report(data)) == {"first_work": 100}
