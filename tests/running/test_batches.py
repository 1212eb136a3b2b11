import os

from medsys.errors import MediaError
from medsys.execution.run import Run


def test_a_crash_in_a_batch_of_small_tasks_costs_only_its_own_task():
    def square(_, number):
        if number == 77:
            os._exit(1)
        if number == 78:
            raise MediaError("unreadable")
        return number**2

    with Run(jobs=2) as run:
        results = list(run.map("Squaring", square, None, range(600)))
    assert "crashed" in str(results.pop(77))
    assert str(results.pop(77)) == "unreadable"
    assert results == [number**2 for number in range(600) if number not in (77, 78)]
