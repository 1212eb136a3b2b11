"""What passes between a program and its worker processes."""

import os
import subprocess
import sys

import pytest

from medsys.execution.run import Run


def answers(function, shared, tasks):
    with Run(jobs=1) as run:
        return list(run.map("Asking", function, shared, tasks))


def test_what_a_task_prints_or_reads_leaves_its_answer_whole(capfd):
    def chatter(_, number):
        print("from Python")
        os.write(1, b"from C\n")
        return number, os.read(0, 1)

    assert answers(chatter, None, [1, 2]) == [(1, b""), (2, b"")]
    assert capfd.readouterr().out == ""


def test_a_tasks_error_arrives_with_its_traceback_and_spares_the_worker():
    def divide(first, second):
        return first / second, os.getpid()

    [(_, before)] = answers(divide, 1, [2])
    with Run(jobs=1) as run:
        with pytest.raises(ZeroDivisionError, match="in divide"):
            list(run.map("Dividing", divide, 1, [0]))
        assert list(run.map("Dividing", divide, 1, [4])) == [(0.25, before)]


def test_a_worker_finds_the_modules_that_the_program_does(tmp_path, monkeypatch):
    assert answers(max, 1, [2]) == [2]  # this worker rests, and knows no such folder
    (tmp_path / "added_late.py").write_text("def add(first, second): return first + second")
    monkeypatch.syspath_prepend(tmp_path)
    assert answers(__import__("added_late").add, 1, [2]) == [3]


def test_a_script_needs_no_main_guard_and_nothing_is_imported_from_its_folder(tmp_path):
    script = tmp_path / "scripts" / "plain.py"
    script.parent.mkdir()
    script.write_text(
        "from medsys.execution.run import Run\n"
        "with Run(jobs=2) as run: print(*run.map('Adding', lambda a, b: a + b, 1, [2, 3]))"
    )
    (tmp_path / "cloudpickle.py").write_text("raise SystemExit('run from the working folder')")
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "3 4\n", "")


@pytest.mark.skipif(os.name == "nt", reason="it closes a descriptor before the program starts")
def test_a_program_without_standard_error_has_working_workers():
    program = "from medsys.execution.run import Run; print(*Run(jobs=1).map('Adding', max, 1, [2]))"
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, text=True, preexec_fn=lambda: os.close(2)) == "2\n"


@pytest.mark.skipif(os.name == "nt", reason="it asks for POSIX process groups")
def test_a_worker_is_outside_the_group_that_gets_ctrl_c():
    assert answers(lambda *_: os.getpgrp(), None, [None]) != [os.getpgrp()]
