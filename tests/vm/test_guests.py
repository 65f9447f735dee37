"""The static program on Debian's kernels. Each guest boots once; its recordings are read here."""

import json
import os
import re
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import golang
from attaching import calls_by_caller, tenant, whole_calls_from
from containers import require
from fio_jobs import ENGINES, assert_equals_fio, fio_command
from guest import Guest
from harness import BUILD, ROOT, WORKLOADS, call_counts, callboard, report, run, workload
from waking import assert_throttled_as_counted, assert_wakers_are_true, throttled_ns

GUESTS = {
    "6.1": Guest("linux-image-cloud-amd64", options="cgroups=v1"),
    "6.12": Guest("linux-image-6.12-cloud-amd64", options="cgroups=v2 preempt=full",
                  absent_cpus=124),
    "arm64": Guest("linux-image-cloud-arm64", "arm64", options="cgroups=v2", cpus=2),
}
TENANTS = ("first_work", "second_work", "outside_work")
PROGRAMS = ("frame_kinds", "rivals", "other_profiler", "crossed_locks", "waits/wakers",
            "waits/starved")
CROSS_LIBRARIES = Path("/usr/aarch64-linux-gnu/lib")


def go_versions(guest_name):
    """The newest Go on x86-64 needs no guest."""
    return golang.VERSIONS if guest_name == "arm64" else ["debian"]


def go_files(guest_name):
    return {f"/opt/go-{version}-{name}": golang.go_workload(version, name, guest_name == "arm64")
            for version in go_versions(guest_name) for name in ("switches", "cgo")}


def native_files(folder):
    require("fio")
    (folder / "fio_jobs").write_text("".join(
        " ".join([engine, *fio_command(engine, "/tmp/file", "1m")]) + "\n" for engine in ENGINES))
    return {"/fio_jobs": folder / "fio_jobs", "/opt/fio": shutil.which("fio"),
            "/opt/operations": workload("operations.c", "-luring"),
            "/opt/callboard": BUILD / "callboard-static", "/opt/setpriv": shutil.which("setpriv"),
            **{f"/opt/{Path(name).name}": workload(f"{name}.c") for name in PROGRAMS},
            **{f"/opt/{work}": tenant(work) for work in TENANTS}}


def arm64_files(folder):
    require("aarch64-linux-gnu-gcc")
    run("make", "-j2", "arm64", f"BUILD={os.path.relpath(BUILD, ROOT)}", cwd=ROOT, timeout=900)
    files = {"/opt/callboard": BUILD / "arm64" / "callboard-static"}
    for name, source in {**{Path(name).name: name for name in PROGRAMS},
                         **dict.fromkeys(TENANTS, "tenant")}.items():
        files[f"/opt/{name}"] = folder / name
        run("aarch64-linux-gnu-gcc", "-O2", "-D_GNU_SOURCE", f"-DWORK={name}",
            "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-fno-ipa-icf",
            "-mbranch-protection=pac-ret", WORKLOADS / f"{source}.c", "-o", folder / name)
    for library in "libc.so.6", "ld-linux-aarch64.so.1":
        files[f"/lib/{library}"] = CROSS_LIBRARIES / library
    return files


class Results:
    def __init__(self, name, folder):
        self.name = name
        self.folder = folder

    def text(self, name):
        return (self.folder / f"{name}.log").read_text()

    def data(self, scenario):
        assert (self.folder / f"{scenario}.status").read_text() == "0\n", self.text(scenario)
        return self.folder / f"{scenario}.data"

    def report(self, scenario, *flags):
        return report(self.data(scenario), *flags)

    def calls(self, scenario):
        lines = callboard("trace", "-i", self.data(scenario), "--json").stdout.splitlines()
        return list(map(json.loads, lines))


@pytest.fixture(scope="module")
def boot_once(tmp_path_factory):
    @cache
    def boot(name):
        folder = tmp_path_factory.mktemp("guest")
        files = arm64_files(folder) if name == "arm64" else native_files(folder)
        script = (Path(__file__).parent / "scenarios.sh").read_text()
        return Results(name, GUESTS[name].boot(folder, script, {**files, **go_files(name)}))
    return boot


@pytest.fixture(scope="module", params=GUESTS)
def guest(request, boot_once):
    return boot_once(request.param)


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def x86_guest(request, boot_once):
    return boot_once(request.param)


def test_the_guest_is_the_one_meant(guest):
    check = guest.text("check")
    assert "limited" not in check and "callboard can record here" in check
    assert ("on aarch64" if guest.name == "arm64" else f"Linux {guest.name}.") in check
    assert ("v1, at" if guest.name == "6.1" else "v2, at") in check
    assert guest.text("cpus") == f"{GUESTS[guest.name].cpus}\n"
    assert ("full" in guest.text("preempt")) == (guest.name == "6.12")
    assert ("Address authentication" in guest.text("features")) == (guest.name == "arm64")
    assert "Call Trace" not in guest.text("kernel").title()


def test_go(guest):
    for version in go_versions(guest.name):
        name = f"go-{version}-switches"
        golang.assert_goroutines_are_known(guest.data(f"{name}-ids"))
        golang.assert_calls_lead_to_their_goroutine(guest.data(f"{name}-memory"))
        for scene, inner in ("clock", "time.Now"), ("callers", "runtime.systemstack"):
            golang.assert_samples_lead_to_their_goroutine(guest.data(f"{name}-{scene}"), inner,
                                                          is_emulated=True)
        golang.assert_nap_is_seen(guest.data(f"{name}-nap"),
                                  (guest.name, version) != ("arm64", "debian"))
        golang.assert_stacks_cross_cgo(guest.data(f"go-{version}-cgo"))


def test_other_profilers_are_undisturbed(guest):
    assert guest.data("beside") and guest.text("beside_output") == "inode\n"


def test_memory_follows_the_online_cpus(guest):
    sizes = re.findall(r"^memlock:\s+(\d+)", guest.text("maps_output"), re.M)
    assert 5e6 < sum(map(int, sizes)) < 50e6


def test_three_capabilities_are_enough(x86_guest):
    assert whole_calls_from(x86_guest.report("capable"), "first_work") == 100


def test_calls_on_a_cpu_that_came_late_are_counted_as_lost(x86_guest):
    assert x86_guest.report("late_cpu")["lost"]["syscalls"] == 100


@pytest.mark.parametrize("engine", ENGINES)
def test_operations_equal_fios(x86_guest, engine):
    assert_equals_fio(x86_guest.report(engine), x86_guest.text(f"{engine}_output"), "/tmp/file",
                      engine)


@pytest.mark.parametrize("scene, line, count", [
    ("fixed", "io_uring:read(</tmp/registered>, fixed_file", 1),
    ("fixed", 'io_uring:openat("opened"', 1),
    ("paths", 'io_uring:statx("/no/such/file", on_worker) = -1 ENOENT', 1),
    ("multishot", ", multishot) = ", 4),
    ("overflow", "io_uring:read(</dev/zero>) = ", 40),
])
def test_kinds_of_operations(x86_guest, scene, line, count):
    assert x86_guest.text(scene).count(line) == count and "not seen" not in x86_guest.text(scene)


def own_frames(frames):
    """Those of frame_kinds.c, without the suffixes of the compiler's copies."""
    own = {"main", "outer", "middle", "inner", "left_or_right", "left", "right", "with_alloca",
           "handler", "interrupted", "burn", "spin", "read_clock"}
    return " ".join(name for name in (frame.split(".")[0] for frame in frames) if name in own)


@pytest.mark.parametrize("scenario", ["frames", "frames_copied"])
def test_counts_and_whole_stacks(guest, scenario):
    result = guest.report(scenario)
    found = Counter()
    for row in result["stacks"]:
        if row["syscall"] in ("getppid", "getuid", "getgid", "getegid"):
            found[row["syscall"], own_frames(row["frames"]), row["complete"]] += row["calls"]
    assert found == {
        ("getppid", "inner middle outer main", True): 200,
        ("getuid", "left left_or_right main", True): 100,
        ("getuid", "right left_or_right main", True): 100,
        ("getgid", "with_alloca main", True): 200,
        ("getegid", "handler interrupted main", True): 200,
    }
    counts = call_counts(result)
    assert (counts["rt_sigreturn"], counts["execve"], counts["exit_group"]) == (200, 1, 1)
    assert result["stack_counts"]["calls"]["incomplete"] == 0

    def sampled(is_wanted):
        return {(own_frames(row["frames"]), row["complete"]) for row in result["other_stacks"]
                if any(is_wanted(result["frame_table"][index], name)
                       for index, name in zip(row["frame_ids"], row["frames"]))}

    assert sampled(lambda frame, name: name == "spin") == {("spin burn main", True)}
    in_vdso = sampled(lambda frame, name: frame["module"] == "[vdso]")
    assert ("read_clock burn main", True) in in_vdso and all(whole for _, whole in in_vdso)


@pytest.mark.needs("perf")
def test_perf_reads_a_guests_recording(guest):
    script = run("perf", "script", "-i", guest.data("frames"), "-F", "event,trace").stdout
    assert script.count(f"sys_enter: NR {173 if guest.name == 'arm64' else 110} ") == 200


def test_summary_counts_are_exact(guest):
    assert calls_by_caller(guest.report("summary")) == {"first_work": 20000}


def assert_each_has_its_own(calls):
    for call in calls:
        number = int(call["comm"].removeprefix("rival_"))
        assert call["path"] == f"/rival/{number}/" + chr(ord("a") + number) * 20 * (number + 1)
        rivals = [name for name in call["stack"] if name.startswith("rival_")]
        assert rivals == [call["comm"]] or not (rivals or call["stack_complete"])
        assert call.get("errno") == "ENOENT" or call.get("unfinished")


def rivals_calls(guest, scenario):
    """Without those of the loader, which on arm64 also calls faccessat."""
    return [call for call in guest.calls(scenario) if call["tid"] != call["pid"]]


@pytest.mark.parametrize("scenario, each", [("rivals", 1000), ("failed", 100)])
def test_tasks_on_one_cpu_keep_their_own_paths_and_stacks(guest, scenario, each):
    calls = rivals_calls(guest, scenario)
    assert Counter(call["comm"] for call in calls) == {f"rival_{n}": each for n in range(8)}
    assert all(call["stack_complete"] and not call.get("unfinished") for call in calls)
    assert_each_has_its_own(calls)


def test_a_stopped_recorder_counts_what_it_lost(guest):
    calls = rivals_calls(guest, "stopped")
    lost = guest.report("stopped")["lost"]["syscalls"]
    assert calls and lost and len(calls) + lost == 8 * 3000
    assert_each_has_its_own(calls)


def test_attaching_finds_blocked_threads(guest):
    result = guest.report("attach")
    assert calls_by_caller(result) == {"first_work": 400}
    assert whole_calls_from(result, "run_thread", "futex") >= 3


@pytest.mark.parametrize("scenario, label", [("wait", "late (docker 22222222)"), ("unit", None)])
def test_cgroup_scopes(guest, scenario, label):
    result = guest.report(scenario)
    assert [row["name"] for row in result["containers"]] == [label]
    assert whole_calls_from(result, "first_work") == 100
    assert b"outside_work" not in guest.data(scenario).read_bytes()


def test_the_whole_host_with_labels(guest):
    result = guest.report("all", "--by", "process")
    assert [whole_calls_from(result, work) for work in TENANTS] == [100, 70, 50]
    labels = {row["comm"]: row["container"] for row in result["processes"]}
    assert [labels[work] for work in TENANTS] == [
        "web (docker 33333333)", "db (docker 44444444)", None]
    assert "callboard" not in labels
    assert all(label in guest.text("by_container") for label in labels.values() if label)
    assert all(work in guest.text("by_process") for work in TENANTS)


@pytest.mark.needs("perf")
def test_an_interrupt_is_not_blamed_on_the_thread_that_it_landed_on(guest):
    assert_wakers_are_true(guest.data("wakers"))


def test_a_quota_is_told_from_a_busy_cpu(guest):
    assert_throttled_as_counted(guest.data("quota"), guest.text("cpu_stat"))
    assert throttled_ns(guest.data("wakers")) == 0


def test_a_deadlock_from_before_we_attached(guest):
    deadlock, = guest.report("deadlock")["deadlocks"]
    assert deadlock["kind"] == "cycle"
    assert {row["lock"] for row in deadlock["threads"]} == {"accounts", "ledger"}


def test_the_whole_host_sampled(guest):
    result = guest.report("sampled")
    waits = {row["syscall"] for row in result["stacks"] + result["other_stacks"]
             if row["complete"] and row["blocked_in_call_ns"]
             and {"run_thread", "pass_gate", "main"} & set(row["frames"])}
    assert {"futex", "clock_nanosleep"} <= waits
