"""Every command's output is private, and goes nowhere that another user chose."""

import os

import pytest

from harness import ROOT, callboard

RECORDING = ROOT / "tests" / "files" / "version_1.data"
STRANGER = 4321
COMMANDS = {
    "trace": ["trace", "-o"],
    "export": ["export", "--format", "folded", "-o"],
    "page": ["report", "--html"],
    "repair": ["repair", "-o"],
}
every_command = pytest.mark.parametrize("command", COMMANDS)
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="making another user's files needs root")


def write(command, path, **options):
    return callboard(*COMMANDS[command], path, "-i", RECORDING, **options)


@pytest.fixture
def precious(tmp_path):
    path = tmp_path / "precious"
    path.write_text("precious")
    yield path
    assert path.read_text() == "precious"


@every_command
@pytest.mark.parametrize("exists", [False, True])
def test_an_output_is_private(command, exists, tmp_path):
    out = tmp_path / "out"
    if exists:
        out.write_text("older " * 500_000)
        out.chmod(0o644)
    write(command, out)
    assert out.stat().st_mode & 0o777 == 0o600
    assert out.stat().st_size and b"older older" not in out.read_bytes()


@as_root
@every_command
@pytest.mark.parametrize("name", ["theirs", "ours"])
def test_another_users_link_is_refused_also_behind_our_own(command, name, tmp_path, precious):
    (tmp_path / "theirs").symlink_to(precious)
    os.lchown(tmp_path / "theirs", STRANGER, STRANGER)
    (tmp_path / "ours").symlink_to("theirs")
    assert "another user's symbolic link" in write(command, tmp_path / name, status=1).stderr


@every_command
def test_a_hard_link_is_not_written_through(command, tmp_path, precious):
    os.link(precious, tmp_path / "out")
    write(command, tmp_path / "out")
    assert not (tmp_path / "out").samefile(precious)


@as_root
@every_command
def test_whoever_planted_the_file_cannot_read_the_output(command, tmp_path):
    out = tmp_path / "out"
    with out.open("w+") as planted:
        os.chown(out, STRANGER, STRANGER)
        write(command, out)
        assert not planted.read()
    assert out.stat().st_uid == 0


def test_a_trace_reaches_our_own_link_an_open_file_and_a_descriptor(tmp_path):
    expected = callboard("trace", "-i", RECORDING).stdout
    (tmp_path / "link").symlink_to("log")
    with (tmp_path / "log").open("w+") as log:
        write("trace", tmp_path / "link")
        assert log.read() == expected
    with (tmp_path / "redirected").open("w+") as redirected:
        write("trace", "/dev/stdout", stdout=redirected)
        assert redirected.read() == expected
    assert write("trace", "/dev/stdout").stdout == expected


def test_a_circle_of_links_is_an_error(tmp_path):
    (tmp_path / "link").symlink_to("link")
    assert "symbolic links" in write("trace", tmp_path / "link", status=1).stderr
