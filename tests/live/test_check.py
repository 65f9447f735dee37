"""`callboard check`, and the recorder's one line, on machines that lack something."""

import pytest

from harness import CALLBOARD, callboard, run


def without(*capabilities):
    return ["setpriv", "--bounding-set=" + ",".join("-" + name for name in capabilities)]


def after(script):
    return ["unshare", "--mount", "sh", "-ec", script + '; exec "$@"', "sh"]


def test_this_machine_can_record():
    output = callboard("check").stdout
    assert "MISSING" not in output and output.endswith("callboard can record here.\n")


@pytest.mark.parametrize("prefix, subject, way_out", [
    (without("bpf", "sys_admin"), "privileges", "CAP_BPF"),
    (after("mount -t tmpfs none /sys/kernel/btf"), "BTF", "CONFIG_DEBUG_INFO_BTF"),
    (["unshare", "--pid", "--fork"], "/proc", "--mount-proc"),
    (["unshare", "--map-root-user"], "BPF", "user namespace"),
    (after("mount -t tmpfs none /sys/kernel/security; "
           "echo 'none integrity [confidentiality]' >/sys/kernel/security/lockdown"),
     "lockdown", "lockdown=integrity"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_what_is_missing_comes_with_the_way_out(data, prefix, subject, way_out):
    lines = run(*prefix, CALLBOARD, "check", status=1).stdout.splitlines()
    first = next(line for line in lines if line.startswith("MISSING"))
    assert first.split()[1] == subject and way_out in first
    refused = run(*prefix, CALLBOARD, "record", "-o", data, "--", "true", status=125)
    assert way_out in refused.stderr and refused.stderr.count("\n") == 1


@pytest.mark.parametrize("prefix, way_out", [
    (without("sys_ptrace"), "add CAP_SYS_PTRACE"),
    (after("mount --bind /dev/null /proc/kallsyms"), "kernel frames will have no names"),
    (after("mount -t tmpfs none /sys/fs/cgroup"), "mount cgroup2"),
], ids=["ptrace", "kallsyms", "cgroups"])
def test_limits_are_named_and_recording_still_works(data, prefix, way_out):
    lines = run(*prefix, CALLBOARD, "check").stdout.splitlines()
    assert any(line.startswith("limited") and way_out in line for line in lines)
    run(*prefix, CALLBOARD, "record", "-o", data, "--", "true")
