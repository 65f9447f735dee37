"""`callboard check`, and the recorder's one line, on machines that lack something."""

import pytest

from harness import CALLBOARD, call_counts, callboard, report, run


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
    if "--map-root-user" in prefix and run(*prefix, "true", status=None).returncode:
        pytest.skip("no user namespace can be made here, as in a chroot")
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


def test_three_capabilities_are_enough(data):
    run("setpriv", "--bounding-set=-all,+bpf,+perfmon,+sys_ptrace", CALLBOARD, "record", "-o", data,
        "--", "true")
    assert call_counts(report(data))["exit_group"] == 1


def seeming(folder, **files):
    """A prefix under which some of the kernel's files have other contents."""
    paths = {"release": "/proc/sys/kernel/osrelease", "build": "/proc/sys/kernel/version",
             "symbols": "/proc/kallsyms", "btf": "/sys/kernel/btf/vmlinux"}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return after("; ".join(f"mount --bind {folder / name} {paths[name]}" for name in files))


HARDENED = b"ffffffff81000000 T __check_object_size\n"


def test_a_kernel_that_samples_can_lock_up_is_refused(data, tmp_path):
    prefix = seeming(tmp_path, release=b"6.1.0-9-amd64\n", symbols=HARDENED,
                     build=b"#1 SMP Debian 6.1.27-1 (2023-05-08)\n")
    assert "lock up Linux 6.1.27" in run(*prefix, CALLBOARD, "check", status=1).stdout
    record = [*prefix, CALLBOARD, "record", "-o", data]
    assert "--patched-kernel" in run(*record, "true", status=125).stderr
    run(*prefix, CALLBOARD, "check", "--patched-kernel")
    run(*record, "--patched-kernel", "true")
    run(*record, "-F", "0", "true")


@pytest.mark.parametrize("files", [
    dict(release=b"6.1.0-10-amd64\n", build=b"#1 SMP Debian 6.1.38-2\n", symbols=HARDENED),
    dict(release=b"6.2.9\n", build=b"#1\n", symbols=b"ffffffff81000000 T _stext\n"),
    dict(release=b"5.14.0-427.el9.x86_64\n", build=b"#1\n", symbols=HARDENED),
], ids=["patched", "not hardened", "backported"])
def test_the_version_alone_refuses_nothing(tmp_path, files):
    lines = run(*seeming(tmp_path, **files), CALLBOARD, "check").stdout.splitlines()
    assert all(line.startswith("ok") for line in lines if "kernel  " in line or "timer" in line)


@pytest.mark.parametrize("type_name, feature", [
    (b"btf_bpf_find_vma", "bpf_find_vma"),
    (b"btf_bpf_copy_from_user_task", "bpf_copy_from_user_task"),
    (b"btf_trace_sched_switch", "sched_switch"),
])
def test_a_missing_feature_is_named(tmp_path, type_name, feature):
    with open("/sys/kernel/btf/vmlinux", "rb") as file:
        btf = file.read().replace(type_name + b"\0", type_name.upper() + b"\0")
    assert f"lacks {feature}" in run(*seeming(tmp_path, btf=btf), CALLBOARD, "check",
                                     status=1).stdout
