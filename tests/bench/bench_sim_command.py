"""`motewise sim` on the Intel lab's 422,292 rows, from start to exit and by stage."""

import json
import sys
import tempfile
import time
from pathlib import Path

from support import DATA
from timing import MOTEWISE, measure

COLUMNS = "date,time,epoch,mote_id,temperature,humidity,light,voltage"
LOGS = sorted((DATA / "intel").glob("Node*.txt.gz"))


def print_stages():
    """The command's steps in a fresh process, as CPU seconds."""
    stages = {}

    def done(stage):
        stages[stage] = time.process_time() - sum(stages.values())

    from motewise_host import cli

    assert cli.run
    done("start Python, load the commands")
    from motewise_host.tables.source import Source
    from motewise_host.tables.table import read_table
    from motewise_sim.simulation import simulate

    done("import NumPy, DuckDB, numba, SciPy")
    readings = read_table(Source(LOGS, columns=COLUMNS), motes=True).by_mote()
    done("read the tables")
    simulate({mote: rows[:200] for mote, rows in readings.items()}, k=4)
    done("load the kernels")
    result = simulate(readings, k=4)
    spent = time.process_time() - sum(stages.values())
    names = {"prepare": "choose ranges, place on the grid", "learn": "learn", "gossip": "gossip"}
    for stage, seconds in result.seconds.items():
        stages[names.get(stage, stage)] = spent * seconds / sum(result.seconds.values())
    from motewise_host.reports.sim_page import sim_page

    sim_page(result, LOGS).html()
    done("draw the report, with --report")
    print(json.dumps(stages))


def main():
    with tempfile.TemporaryDirectory() as folder:
        report = ["--report", Path(folder, "report.html")]
        commands = {"--help": ["--help"], "sim": ["sim"], "sim --report": ["sim", *report]}
        if LOGS:
            large = ["sim", *LOGS, "--columns", COLUMNS, "-k", "4"]
            commands |= {"sim, 422,292 rows": large, "  with --report": [*large, *report]}
        print(f"\n{'motewise, warm, start to exit':36}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
        for label, arguments in commands.items():
            wall, cpu, peak, _ = measure(MOTEWISE, *arguments, repeats=3)
            print(f"{label:36}{wall:8.2f}{cpu:8.2f}{peak:9.0f}", flush=True)
    if not LOGS:
        print(f"No data at {DATA}, so the large table is skipped; set MOTEWISE_DATA.")
        return
    print(f"\n{'422,292 rows, by stage':44}{'CPU s':>8}")
    for stage, seconds in json.loads(measure(sys.executable, __file__, "--stages").output).items():
        print(f"{stage:44}{seconds:8.2f}")


if __name__ == "__main__":
    print_stages() if "--stages" in sys.argv else main()
