"""Rewrites the generated parts of man/, the completions and docs/commands.md from --help.

Usage: write_manual.py PROGRAM. A part lies between the lines that hold BEGIN and END.
"""

import re
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BEGIN = "`make manual` writes what follows from --help"
END = "end of what `make manual` writes"

# For completion: the values that --help names in a sentence.
CHOICES = {
    "--by": "cause peer request lock path syscall stack file process thread container",
    "--format": "folded pprof trace-event optick xray seccomp",
    "--unwind": "kernel user none",
    "--weight": "wall cpu blocked calls idle busy causes operations",
}
ZSH_ACTIONS = {"FILE": "_files", "PATH": "_files", "PROGRAM": "_files", "PID,...": "_pids",
               "NAME[:GROUP]": "_users"}

# `groups` is {heading: options}, and `notes` the lines after them.
Command = namedtuple("Command", "name summary usage description groups notes")
Option = namedtuple("Option", "short long value text")


def help_lines(program, *words):
    # Margins so wide that each option and paragraph is one line.
    layout = {"ARGP_HELP_FMT": "rmargin=4000,opt-doc-col=60,no-dup-args-note"}
    return subprocess.check_output([program, *words, "--help"], env=layout, text=True).splitlines()


def read_command(program, name, summary):
    usage, description, *lines = help_lines(program, name)
    end = next(i for i, line in enumerate(lines) if line.split()[:1] == ["--usage"])
    groups, heading = {}, ""
    for line in filter(None, lines[:end]):
        if match := re.fullmatch(r"  (?:(-.), |    )(--[\w-]+)(?:=(\S+))?  +(.+?) *", line):
            if match[2] != "--help":
                groups.setdefault(heading, []).append(Option(*match.groups()))
        else:
            assert line.endswith(":"), f"callboard {name} --help: what is {line!r}?"
            heading = line.strip(" :")
    return Command(name, summary, usage.removeprefix("Usage: "), description, groups,
                   [line for line in lines[end + 1:] if line])


def read_commands(program):
    rows = (re.fullmatch(r"  (\w+) +(.+)", line) for line in help_lines(program))
    return [read_command(program, *row.groups()) for row in rows if row]


def options_of(command):
    return [option for group in command.groups.values() for option in group]


def flags_of(option):
    return [flag for flag in (option.short, option.long) if flag]


def spelling(option):
    return ", ".join(flags_of(option)) + (f"={option.value}" if option.value else "")


def scdoc_text(text):
    return re.sub(r"`(.+?)`", r"*\1*", re.sub(r"([\\*_]|^[-.#;|\[\]])", r"\\\1", text))


def man_page(command):
    yield f"\n# NAME\n\ncallboard-{command.name} - {command.summary}"
    yield f"\n# SYNOPSIS\n\n{command.usage}"
    yield f"\n# DESCRIPTION\n\n{scdoc_text(command.description)}"
    for note in command.notes:
        if note.startswith(" "):
            yield "\n*{}*\n\t{}".format(*map(scdoc_text, note.split(None, 1)))
        else:
            yield "\n" + scdoc_text(note)
    if command.groups:
        yield "\n# OPTIONS"
    for heading, options in command.groups.items():
        if heading:
            yield f"\n## {heading}"
        for option in options:
            yield f"\n*{spelling(option)}*\n\t{scdoc_text(option.text)}"
    yield ""


def man_index(commands):
    for command in commands:
        yield f"\n*callboard-{command.name}*(1)\n\t{command.summary}"
    yield ""


def markdown(commands):
    for command in commands:
        yield f"\n## {command.name}\n\n    {command.usage}\n\n{command.description}"
        for heading, options in command.groups.items():
            yield f"\n| {heading or 'Option'} | |\n|---|---|"
            for option in options:
                cells = (f"`{spelling(option)}`", option.text)
                yield "| {} | {} |".format(*(cell.replace("|", r"\|") for cell in cells))
        for note in command.notes:
            yield "- `{}`: {}".format(*note.split(None, 1)) if note[0] == " " else "\n" + note
    yield ""


def bash_tables(commands):
    yield "\tlocal -A flags=("
    for command in commands:
        words = [flag + "=" * bool(option.value)
                 for option in options_of(command) for flag in flags_of(option)]
        yield f"\t\t[{command.name}]='{' '.join([*words, '--help'])}'"
    yield "\t)\n\tlocal -A values=("
    values = {flag: CHOICES.get(option.long) or ZSH_ACTIONS.get(option.value)
              for command in commands for option in options_of(command)
              for flag in flags_of(option)}
    yield from (f"\t\t[{flag}]='{value}'" for flag, value in values.items() if value)
    yield "\t)"


def zsh_text(text):
    return re.sub(r"([\[\]:\\])", r"\\\1", text).replace("'", r"'\''")


def zsh_tables(commands):
    yield "subcommands=("
    yield from (f"\t'{command.name}:{zsh_text(command.summary)}'" for command in commands)
    yield ")\ncase $words[2] in"
    for command in commands:
        yield f"{command.name}) flags=("
        for option in options_of(command):
            text = zsh_text(option.text.split(". ")[0])
            action = (f"({CHOICES[option.long]})" if option.long in CHOICES
                      else ZSH_ACTIONS.get(option.value, " "))
            for flag in flags_of(option):
                joint = ("=" if flag == option.long else "+") if option.value else ""
                value = f":{zsh_text(option.value)}:{action}" if option.value else ""
                yield f"\t'*{flag}{joint}[{text}]{value}'"
        yield ") ;;"
    yield "esac"


def pages(program):
    """Yields (path, the text that it should have)."""
    commands = read_commands(program)
    parts = {
        "man/callboard.1.scd": man_index(commands),
        **{f"man/callboard-{command.name}.1.scd": man_page(command) for command in commands},
        "docs/commands.md": markdown(commands),
        "packaging/completions/callboard.bash": bash_tables(commands),
        "packaging/completions/callboard.zsh": zsh_tables(commands),
    }
    for name, part in parts.items():
        lines = (ROOT / name).read_text().splitlines()
        begin, end = (i for i, line in enumerate(lines) if BEGIN in line or END in line)
        yield ROOT / name, "\n".join([*lines[:begin + 1], *part, *lines[end:], ""])


if __name__ == "__main__":
    for path, text in pages(sys.argv[1]):
        path.write_text(text)
