"""The reference server with one fault, named on the command line. A second argument names a PID file."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from unitfree.testing._protocol.messages import Reply, parse_request
from unitfree.testing._protocol.server import compute_reply

fault = sys.argv[1]
if len(sys.argv) > 2:
    grandchild = subprocess.Popen(["sleep", "120"])
    Path(sys.argv[2]).write_text(f"{os.getpid()} {grandchild.pid}\n")


def inject_fault(request, reply):
    """Return the line to print instead of the correct `reply`."""
    match fault, request.operation:
        case "hangs", "reduce":
            time.sleep(120)
        case "exits", "reduce":
            sys.exit("\x1b[2Jfatal error")
        case "exits_for_a_refusal", _ if reply.status == "refused":
            sys.exit(0)
        case "error_for_a_refusal", _ if reply.status == "refused":
            return "error \x1b[2Jdivision by zero"
        case "killed", "reduce":
            os.kill(os.getpid(), signal.SIGKILL)
        case "unbounded_reply", "reduce":
            while True:
                sys.stdout.write("0" * 2**16)
        case "unbounded_stderr", "reduce":
            while True:
                sys.stderr.write("noise " * 2**10)
        case "no_newline", "reduce":
            print(reply.to_line(), end="", flush=True)
            time.sleep(120)
        case "two_lines", "reduce":
            return f"{reply.to_line()}\n{reply.to_line()}"
        case "logs_to_stdout", "reduce":
            return "\x1b]0;title\x07debugging"
        case "unpadded", "echo":
            return reply.to_line().replace(" 000", " ")
        case "echo_not_negated", "echo":
            return Reply("ok", sum(request.tables[0], ())).to_line()
        case "misspelt_greeting", "hello":
            return "ok echo reduce neerest"
        case "old_version", "hello":
            return "refused unknown version"
        case "invalid_limit", "hello":
            return "ok echo reduce rows=1"
        case _, "hello":
            return "ok echo reduce rows=20 columns=4 queries=16"
        case "doubles", "reduce":
            return reply._replace(values=tuple(2 * value for value in reply.values)).to_line()
        case "rounds_to_float32", "reduce":
            return reply._replace(values=tuple(float(np.float32(value)) for value in reply.values)).to_line()
    return reply.to_line()


for line in sys.stdin:
    request = parse_request(line)
    os.write(1, f"{inject_fault(request, compute_reply(request))}\n".encode())
