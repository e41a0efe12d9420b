"""Test `unitfree check` on faulty programs, and the other protocol commands."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import version

import psutil
import pytest
from porting.command_line import UNITFREE, make_faulty_command, run_check, run_command

from unitfree.testing._port.process import STDERR_TAIL_BYTES, start_process
from unitfree.testing.errors import Broken


@pytest.mark.parametrize(
    ("fault", "name", "message"),
    [
        ("exits", "values", "exited with status 1"),
        ("exits_for_a_refusal", "constant_column", "exited with status 0"),
        ("killed", "values", "killed by signal 9"),
        ("unbounded_reply", "values", "exceeds 33554432 bytes"),
        ("two_lines", "values", "more than one line"),
        ("logs_to_stdout", "values", "must start with ok, refused or error"),
        ("unpadded", "echo", "16 hex digits, zero-padded"),
        ("echo_not_negated", "echo", "ok 1.0 -2.5 0.1"),
        ("misspelt_greeting", "greeting", "neerest"),
        ("old_version", "greeting", "unknown version"),
        ("invalid_limit", "greeting", "rows=1"),
    ],
)
def test_broken_program_fails_once_and_aborts_the_run(fault, name, message):
    report = run_check(make_faulty_command(fault))
    (failure,) = report["failures"]
    assert failure["name"] == name and message in failure["actual"]
    assert report["not_run"]


def test_version_mismatch_reports_what_changed():
    (failure,) = run_check(make_faulty_command("old_version"))["failures"]
    assert "`hello 3`" in failure["cause"] and "`gaps` has changed" in failure["cause"]


def test_crash_during_the_vectors_aborts_the_run_and_its_snippet_reproduces_it():
    report = run_check(make_faulty_command("exits"), "--level", "exact")
    (failure,) = report["failures"]
    assert failure["name"] == "constant/tenths/ddof0" and report["not_run"][-1] == "properties"
    assert "fatal error" in report["stderr"]
    assert "fatal error" in run_command(failure["snippet"], shell=True).stderr


def test_incorrect_reply_has_a_snippet_that_reproduces_it():
    failure = run_check(make_faulty_command("doubles"))["failures"][0]
    assert failure["name"] == "values"
    snippet = failure["snippet"]
    faulty_replies, correct_replies = (
        run_command(s, shell=True).stdout.splitlines() for s in (snippet, snippet.replace("doubles", "none"))
    )
    assert len(faulty_replies) == len(correct_replies) > 1 and faulty_replies[-1] != correct_replies[-1]


@pytest.mark.parametrize(
    ("fault", "output"),
    [
        ("exits", r"  | \x1b[2Jfatal error"),
        ("logs_to_stdout", r"\x1b]0;title\x07debugging"),
        ("error_for_a_refusal", r"\x1b[2Jdivision by zero"),
    ],
)
def test_the_text_report_shows_control_characters_escaped(fault, output):
    result = run_command([*UNITFREE, "check", "--", *make_faulty_command(fault)])
    assert result.returncode == 1 and output in result.stdout
    assert result.stdout.replace("\n", "").isprintable()
    assert "not checked: fit, nearest" in result.stdout


@pytest.mark.parametrize("fault", ["hangs", "no_newline", "unbounded_stderr"])
def test_timeout_and_stderr_limit_are_enforced(fault):
    with start_process(make_faulty_command(fault), timeout=0.5) as process:
        start = time.monotonic()
        for _ in range(100):
            with pytest.raises(Broken, match=r"no complete reply in 0\.5 s"):
                process.send_line("reduce 0 1 1 3ff0000000000000 1 1 3ff0000000000000")
        assert time.monotonic() - start < 10
    assert len(process.stderr) <= STDERR_TAIL_BYTES


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("sleep 120", "no complete reply"),
        ("exec <&-; sleep 120", "closed its stdin"),
        ("exec >&-; sleep 120", "closed its stdout"),
    ],
)
def test_a_program_that_does_not_read_cannot_block_a_long_request(script, message):
    with start_process(["sh", "-c", script], timeout=0.5) as process, pytest.raises(Broken, match=message):
        process.send_line("0" * 2**20)


def test_a_long_request_and_its_reply_may_overlap():
    with start_process(["cat"], timeout=30) as process:
        assert process.send_line("0" * 2**20) == "0" * 2**20


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_delayed_extra_line_is_not_parsed_as_the_next_reply(tmp_path):
    trigger_file, sent_file = tmp_path / "trigger", tmp_path / "sent"
    script = 'read x; echo ok; until [ -e "$0" ]; do sleep 0.02; done; echo late; touch "$1"; sleep 120'
    with start_process(["sh", "-c", script, trigger_file, sent_file], timeout=30) as process:
        assert process.send_line("first") == "ok"
        trigger_file.touch()
        assert wait_until(sent_file.exists)
        with pytest.raises(Broken, match=r"more than one line .*late"):
            process.send_line("second")


def has_exited(pid):
    """A zombie counts as exited, because reaping an orphan is up to the system."""
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("fault", "signal_number", "status"),
    [
        ("none", None, 0),
        ("exits", None, 1),
        ("hangs", signal.SIGINT, 130),
        ("hangs", signal.SIGTERM, 143),
        ("hangs", signal.SIGHUP, 129),
    ],
)
def test_child_and_grandchild_are_killed(tmp_path, fault, signal_number, status):
    pid_file = tmp_path / "pids"
    pid_file.touch()
    # A background job inherits an ignored SIGINT, and nohup an ignored SIGHUP.
    restore_default_handler = (
        (lambda: signal.signal(signal_number, signal.SIG_DFL)) if signal_number else None
    )
    command = [*UNITFREE, "check", "--timeout", "100", "--", *make_faulty_command(fault, pid_file)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=restore_default_handler
    ) as check:
        assert wait_until(pid_file.read_text)
        if signal_number:
            check.send_signal(signal_number)
        assert check.communicate(timeout=60)[1] == b""
    assert check.returncode == status
    child, grandchild = pid_file.read_text().split()
    assert wait_until(lambda: has_exited(child) and has_exited(grandchild))


def test_terminal_progress_line_is_shown_and_cleared():
    parent_fd, child_fd = pty.openpty()
    subprocess.run(
        [*UNITFREE, "check", "--", *make_faulty_command("exits")], stdout=subprocess.DEVNULL, stderr=child_fd
    )
    os.close(child_fd)
    output = b""
    with open(parent_fd, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends a terminal with EIO.
        while chunk := terminal.read(4096):
            output += chunk
    assert b"] values" in output and output.endswith(b"\r\x1b[K")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required"),
        (["check"], "required: COMMAND"),
        (["check", "--timeout", "nan", "--", "cat"], "number of seconds, such as 2.5, got 'nan'"),
        (["check", "--timeout", "soon", "--", "cat"], "number of seconds, such as 2.5, got 'soon'"),
        (["check", "--level", "exact", "--precision", "float32", "--", "cat"], "bits of float64"),
        (["check", "--", "node port.js"], "cannot start 'node port.js'"),
    ],
)
def test_bad_usage_exits_with_2(arguments, message):
    result = run_command([*UNITFREE, *arguments])
    assert result.returncode == 2 and message in result.stderr and "Traceback" not in result.stderr


def run_without_modules(modules, *arguments, **options):
    """Run the command with None in `sys.modules` for `modules`, so that importing them fails."""
    hide_modules = f"import sys; sys.modules.update(dict.fromkeys({modules}))"
    code = f"{hide_modules}; from unitfree._cli import main; sys.exit(main())"
    return run_command([sys.executable, "-c", code, *arguments], **options)


@pytest.mark.parametrize(
    ("argument", "start"),
    [
        ("--help", "usage: unitfree"),
        ("--version", f"unitfree {version('unitfree')}\n"),
        ("serve", "ok echo"),
        ("vectors", "# unitfree test vectors"),
    ],
)
def test_commands_need_neither_hypothesis_nor_numba(argument, start):
    result = run_without_modules(["hypothesis", "numba"], argument, input="hello 3\n")
    assert result.returncode == 0 and result.stdout.startswith(start)


def test_check_needs_neither_hypothesis_nor_numba():
    assert (
        "FAILED values"
        in run_without_modules(["hypothesis", "numba"], "check", "--", *make_faulty_command("exits")).stdout
    )


def test_precision_option_selects_float32_tolerances():
    report = run_check(make_faulty_command("rounds_to_float32"), "--precision", "float32")
    assert (report["ok"], report["precision"]) == (True, "float32")
    assert report["limits"] == {"rows": 20, "columns": 4, "queries": 16}


def test_serve_replies_to_invalid_utf8():
    result = subprocess.run([*UNITFREE, "serve"], input=b"\xff\xfe\nhello 3\r\n", capture_output=True)
    assert [line.split()[0] for line in result.stdout.splitlines()] == [b"error", b"ok"]


def test_closed_stdout_pipe_causes_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*UNITFREE, "vectors"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
