"""A program in a pseudo-terminal, with pyte as the terminal that a user would look at."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

import pyte

UP, DOWN, END, RIGHT, ENTER, ESCAPE = "\x1b[A", "\x1b[B", "\x1b[4~", "\x1b[C", "\r", "\x1b"
HIDE_CURSOR, SHOW_CURSOR = b"\x1b[?25l", b"\x1b[?25h"


class Terminal:
    def __init__(self, lines, columns):
        self.outside, self.inside = os.openpty()
        self.screen = pyte.Screen(columns, lines)
        self.stream = pyte.ByteStream(self.screen)
        self.received = b""
        self.process = None
        self.resize(lines, columns)

    def resize(self, lines, columns):
        self.screen.resize(lines, columns)
        fcntl.ioctl(self.outside, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.inside)

    def press(self, keys):
        os.write(self.outside, keys.encode())

    def text(self):
        """What is on the screen, once the program has stopped drawing for a moment."""
        while select.select([self.outside], [], [], 0.03)[0]:
            chunk = os.read(self.outside, 1 << 16)
            self.received += chunk
            self.stream.feed(chunk)
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_for(self, wanted):
        """Returns the first screen that holds a text or satisfies a function."""
        deadline = time.monotonic() + 30
        while True:
            text = self.text()
            if wanted in text if isinstance(wanted, str) else wanted(text):
                return text
            assert time.monotonic() < deadline, f"never saw {wanted!r}:\n{text}"

    def chosen_line(self):
        """The line in reverse video from edge to edge."""
        last = self.screen.columns - 1
        return next((self.screen.display[row] for row in range(self.screen.lines)
                     if self.screen.buffer[row][0].reverse
                     and self.screen.buffer[row][last].reverse), "")

    def await_exit(self):
        self.wait_for(lambda _: self.process.poll() is not None)
        self.text()
        return self.process.returncode

    def start(self, *command, term="linux", **options):
        env = {key: value for key, value in os.environ.items() if key not in ("LINES", "COLUMNS")}
        self.process = subprocess.Popen(
            [str(word) for word in command], stdin=self.inside, stdout=self.inside,
            stderr=self.inside, env={**env, "TERM": term}, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **options)


@contextmanager
def terminal(lines=40, columns=120):
    made = Terminal(lines, columns)
    try:
        yield made
    finally:
        if made.process:
            made.process.kill()
            made.process.wait()
        for fd in made.outside, made.inside:
            with suppress(OSError):
                os.close(fd)
