"""Exchange lines with a child process, under time and memory limits, and kill its process group at exit."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from .._protocol.messages import quote_excerpt
from ..errors import Broken

MAX_REPLY_BYTES = 32 * 2**20
STDERR_TAIL_BYTES = 4096
_EXIT_TIMEOUT_SECONDS = 1.0
_POLL_INTERVAL_SECONDS = 0.1
_CHUNK_BYTES = 2**16


class ChildProcess:
    """A child that `start_process` started. After one `Broken`, every `send_line` raises the same error."""

    def __init__(self, command: Sequence[str], timeout: float) -> None:
        pipe = subprocess.PIPE
        # In a session of its own, the child and its descendants form a group that one signal kills.
        self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
        assert self._child.stdin and self._child.stdout and self._child.stderr
        self._stdin, self._stdout, self._stderr = self._child.stdin, self._child.stdout, self._child.stderr
        for stream in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(stream.fileno(), False)
        self.command = command
        self._timeout = timeout
        self._stderr_tail = b""
        self._broken_reason = ""

    @property
    def stderr(self) -> str:
        """The last `STDERR_TAIL_BYTES` bytes that the child wrote to stderr."""
        return self._stderr_tail.decode(errors="replace")

    def send_line(self, line: str) -> str:
        """Send `line`, and return the reply without its newline."""
        if self._broken_reason:
            raise Broken(self._broken_reason)
        output = self._send_and_receive(f"{line}\n".encode())
        reply, _, extra = output.decode(errors="replace").partition("\n")
        if extra:
            raise self._report_extra_output(f"{reply}\n{extra}")
        return reply

    def mark_broken(self, reason: str) -> Broken:
        """Record `reason` and return it as an error. Later replies could not be matched to their requests."""
        self._broken_reason = reason
        return Broken(reason)

    def _send_and_receive(self, request: bytes) -> bytearray:
        unsent, reply, is_complete = memoryview(request), bytearray(), False
        deadline = time.monotonic() + self._timeout
        # Polling all three pipes prevents a deadlock with a child that blocks on one of them.
        with selectors.DefaultSelector() as selector:
            selector.register(self._stdin, selectors.EVENT_WRITE)
            selector.register(self._stdout, selectors.EVENT_READ)
            selector.register(self._stderr, selectors.EVENT_READ)
            while unsent or not is_complete:
                # A grandchild may keep the pipes open, so the child can exit without an EOF.
                has_exited = self._child.poll() is not None
                ready = [key.fileobj for key, _ in selector.select(_POLL_INTERVAL_SECONDS)]
                if self._stderr in ready and not self._read_stderr():
                    selector.unregister(self._stderr)
                if self._stdout in ready:
                    if not (chunk := os.read(self._stdout.fileno(), _CHUNK_BYTES)):
                        raise self._report_termination("stdout")
                    if len(unsent) == len(request):
                        raise self._report_extra_output(chunk.decode(errors="replace"))
                    reply += chunk
                    is_complete |= b"\n" in chunk
                elif has_exited:
                    raise self._report_termination("stdout")
                if self._stdin in ready:
                    try:
                        unsent = unsent[os.write(self._stdin.fileno(), unsent) :]
                    except BrokenPipeError:
                        raise self._report_termination("stdin") from None
                    if not unsent:
                        selector.unregister(self._stdin)
                if len(reply) > MAX_REPLY_BYTES:
                    raise self.mark_broken(
                        f"the reply exceeds {MAX_REPLY_BYTES} bytes: end it with a newline"
                    )
                if (unsent or not is_complete) and time.monotonic() > deadline:
                    raise self.mark_broken(
                        f"no complete reply in {self._timeout:g} s: read the whole request, end the reply "
                        "with a newline and flush stdout, declare size limits, or raise --timeout"
                    )
        return reply

    def _read_stderr(self) -> bool:
        """Append one chunk to the stderr tail, and return False at EOF."""
        chunk = os.read(self._stderr.fileno(), _CHUNK_BYTES)
        self._stderr_tail = (self._stderr_tail + chunk)[-STDERR_TAIL_BYTES:]
        return bool(chunk)

    def _report_extra_output(self, text: str) -> Broken:
        reason = f"more than one line for each request, in {quote_excerpt(text)}: log to stderr"
        return self.mark_broken(reason)

    def _report_termination(self, stream: str) -> Broken:
        try:
            status = self._child.wait(_EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            event = f"closed its {stream}"
        else:
            event = f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
        return self.mark_broken(f"the process {event} without a reply: keep replying until stdin ends")

    def kill_group(self) -> None:
        # macOS raises PermissionError for a group that holds only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)

    def close(self) -> None:
        """Close stdin, let the child exit unless it is broken, and then kill its process group."""
        self._stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(0 if self._broken_reason else _EXIT_TIMEOUT_SECONDS)
        self.kill_group()
        self._child.wait()
        with suppress(BlockingIOError):
            self._read_stderr()
        self._stdout.close()
        self._stderr.close()


@contextmanager
def start_process(command: Sequence[str], timeout: float) -> Iterator[ChildProcess]:
    """Run `command` for the duration of the context, and wait up to `timeout` seconds for each reply.

    Call this on the main thread. A termination signal kills the child's process group and exits this program.
    """
    process: ChildProcess | None = None
    pending_signals: list[int] = []

    def handle_signal(signal_number: int, _frame: object = None) -> None:
        # This exits directly, because an exception raised inside a finaliser would be ignored.
        if process is None:
            pending_signals.append(signal_number)
        else:
            process.kill_group()
            os._exit(128 + signal_number)

    with ExitStack() as stack:
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if signal.getsignal(signal_number) != signal.SIG_IGN:
                stack.callback(signal.signal, signal_number, signal.signal(signal_number, handle_signal))
        process = ChildProcess(command, timeout)
        stack.callback(process.close)
        if pending_signals:
            handle_signal(pending_signals[0])
        yield process
