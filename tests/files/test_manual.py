"""The man pages, the completions and the docs agree with the program."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from harness import CALLBOARD, ROOT, callboard, run

sys.path.append(str(ROOT / "scripts"))
import write_manual  # noqa: E402

COMPLETIONS = ROOT / "packaging" / "completions"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(scope="module")
def commands():
    return {command.name: command for command in write_manual.read_commands(CALLBOARD)}


def flags(command):
    return {"--help", *(flag for option in write_manual.options_of(command)
                        for flag in write_manual.flags_of(option))}


def test_the_generated_parts_are_up_to_date():
    for path, text in write_manual.pages(CALLBOARD):
        assert path.read_text() == text, f"{path} is out of date: run `make manual`"


def test_no_flag_is_missed(commands):
    assert len(list(ROOT.glob("man/callboard-*.scd"))) == len(commands) >= 8
    for name, command in commands.items():
        usage = set(re.findall(r"\[(--[\w-]+)", callboard(name, "--usage").stdout))
        assert usage - {"--usage"} == {flag for flag in flags(command) if flag.startswith("--")}


def test_the_choices_are_those_of_the_help(commands):
    formats = [note.split()[0] for note in commands["export"].notes if note.startswith(" ")]
    assert formats == write_manual.CHOICES["--format"].split()
    for command in commands.values():
        for option in write_manual.options_of(command):
            for choice in write_manual.CHOICES.get(option.long, "").split():
                assert choice in " ".join([option.text, *command.notes])
                callboard(command.name, f"{option.long}={choice}", "--help")


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("man/*.scd"))], ids=lambda p: p.name)
def test_pages_use_only_flags_and_links_that_exist(page, commands):
    text = re.sub(r"\\+\n", "", page.read_text())
    for name, rest in re.findall(rf"callboard ({'|'.join(commands)}) ([^`|#\n]*)", text):
        used = re.findall(r"(?<!\S)(--[a-z][\w-]*|-[a-zA-Z]\b)", rest.split("-- ")[0])
        assert set(used) <= flags(commands[name]), f"callboard {name} {rest}"
    for target in re.findall(r"\]\(([\w@./-]+)[#)]", text):
        assert (page.parent / target).exists()


@pytest.mark.needs("scdoc", "mandoc")
def test_man_pages_render(commands):
    for name, command in commands.items():
        roff = run("scdoc", input=(ROOT / f"man/callboard-{name}.1.scd").read_text()).stdout
        text = re.sub(".\b", "", run("mandoc", "-Tascii", "-Werror", input=roff).stdout)
        for option in write_manual.options_of(command):
            assert "".join(option.text.replace("`", "").split()) in "".join(text.split())


TYPED = [
    ("callboard rec", "record"),
    ("callboard record --slow", "--slower-than"),
    ("callboard report --by con", "container"),
    ("callboard export -f trace", "trace-event"),
    ("callboard diff old", "older.data"),
    ("callboard trace -k -- sha512s", "sha512sum"),
]


@pytest.mark.parametrize("line, word", [*TYPED, ("callboard report --by=thr", "thread")])
def test_bash_completes(line, word, tmp_path):
    library = "/usr/share/bash-completion/bash_completion"
    if not Path(library).exists():
        pytest.skip("bash-completion is not installed")
    (tmp_path / "older.data").touch()
    script = f"""
        . {library}; . {COMPLETIONS}/callboard.bash
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        COMP_WORDS=({line.replace("=", " = ")}) COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _callboard; printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    assert set(run("bash", "-c", script, cwd=tmp_path).stdout.split()) == {word}


@pytest.mark.needs("zsh")
@pytest.mark.parametrize("line, word", TYPED)
def test_zsh_completes(line, word, tmp_path):
    (tmp_path / "older.data").touch()
    (tmp_path / "_callboard").symlink_to(COMPLETIONS / "callboard.zsh")
    # Completion needs a terminal. After Tab, Ctrl-G saves the line and ends that shell.
    (tmp_path / ".zshrc").write_text(
        "fpath+=$PWD; autoload compinit; compinit -uD; PS1=ready\n"
        "save() { print -r -- $BUFFER >line; exit }; zle -N save; bindkey -e; bindkey ^G save\n")
    script = ("zmodload zsh/zpty; zpty shell zsh -d; zpty -r shell text '*ready*'; "
              "zpty -nw shell $1; zpty -r shell >/dev/null; cat line")
    done = run("zsh", "-fc", script, "zsh", line + "\t\x07", cwd=tmp_path, timeout=60,
               env={"ZDOTDIR": tmp_path, "PATH": "/usr/bin:/bin", "TERM": "vt100"})
    assert done.stdout.split()[-1].rstrip("=") == word
