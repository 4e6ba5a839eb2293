import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from lookalike_vision.threads import SerialRunner


def test_short_jobs_do_not_overlap():
    turns, running = SerialRunner(patience=60), []

    def job():
        running.append(None)
        time.sleep(0.002)
        together = len(running)
        running.pop()
        return together

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(turns.run, [job] * 24)) == {1}


def test_a_long_job_holds_up_no_others():
    turns, started, other_done = SerialRunner(patience=0.01), Event(), Event()
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(turns.run, lambda: started.set() or other_done.wait(60))
        started.wait()
        turns.run(other_done.set)
        assert long.result()
