"""The commands and calls that bench_commands.py leaves out, at a usual size and at ten times that.

usage: bench_others.py [fleet] [log] [tables] [boards]
"""

import sys
import tempfile
import time
from pathlib import Path

from bench_commands import call, command, write_table

from made_up_site import Site
from timing import MOTEWISE, measure
from virtual_fleet import virtual_boards

TABLE_JOBS = {
    "sim -k auto": command("sim {table} -k auto"),
    "sim --schedule diffuse": command("sim {table} --schedule diffuse"),
    "replay --report": command("replay {table} --report out.html"),
    "birch --report": command("birch {table} -k 10 --report out.html"),
    "pens --report": command("pens {table} --eps {eps} --min-points 10 --report out.html"),
    "simulate(record=True)": call("m.simulate(x, record=True)"),
    "Birch().transform()": call("x = x.reshape(-1, 2); m.Birch(n_clusters=10).fit(x).transform(x)"),
}
SWEEP = """version = 1
command = "sim"
seeds = {seeds}
[grid]
topology = ["geometric", "grid"]
motes = [16, 64]
[plot]
x = "motes"
y = ["rounds"]
"""


def run(folder, line, **options):
    return measure(MOTEWISE, *line.split(), cwd=folder, **options)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new, 1))


def names(count):
    return [f"mote-{number}" for number in range(count)]


def fleet(folder, times):
    """20 motes; a sweep of 12 runs"""
    yield "init", run(folder, "init . --board esp32 --sensor sht3x")
    with open(folder / "fleet.toml", "a") as file:
        for number, name in enumerate(names(20 * times)):
            print(f'[motes.{name}]\nchip = "{number + 1:012x}"', file=file)
            print(f"features.temperature.alarm_below = {number % 9}", file=file)
    yield "check", run(folder, "check", repeats=2)
    yield "service", run(folder, "service --web 8080")
    (folder / "sweep.toml").write_text(SWEEP.format(seeds=3 * times))
    yield "sweep", run(folder, "sweep sweep.toml --out sweep.csv")


def log(folder, times):
    """a month of 20 motes: 86,400 readings"""
    Site(folder, names(20 * times)).fill_log(30)
    yield "export", run(folder, "export fleet.db --out out.csv")
    yield "report", run(folder, "report fleet.db --out out.html")


def tables(folder, times):
    """20,000 rows"""
    write_table(folder / "table", rows := 20_000 * times)
    for title, job in TABLE_JOBS.items():
        yield title, measure(*job("table", round(30 / rows**0.5, 3)), cwd=folder)


def boards(folder, times):
    """2 virtual boards, with rounds of 250 ms"""
    run(folder, "init . --board unix")
    file = folder / "fleet.toml"
    edit(file, 'epoch = "5s"', 'epoch = "1m"')  # 20 boards would fill the air
    edit(file, 'round = "100ms"', 'round = "250ms"')
    with virtual_boards(folder / "rack", 2 * times) as rack:
        ports = " ".join(rack.ports)
        yield "flash", run(folder, f"flash --port {ports}")
        yield "devices", run(folder, f"devices --port {ports}")
        time.sleep(20)  # for all to be in one epoch
        yield "identify", run(folder, f"identify mote-2 --port {rack.ports[0]}")
        edit(file, "high = 50 }", "high = 50, alarm_below = 2 }")
        yield "push", run(folder, f"push --port {rack.ports[0]}")
        yield "rekey", run(folder, f"rekey --yes --port {rack.ports[0]}")
        yield "selftest", run(folder, f"selftest --port {ports}")


def main(parts):
    print(f"{'seconds / of CPU (peak MB)':28}{'usual':>20}{'ten times':>20}")
    for part in parts:
        print(f"- {part.__doc__}")
        cells = {}
        for times in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                for title, took in part(Path(folder), times):
                    cell = f"{took.wall_s:.1f} / {took.cpu_s:.1f} ({took.peak_mb:.0f})"
                    cells[title] = cells.get(title, "") + f"{cell:>20}"
        print(*(f"{title:28}{row}" for title, row in cells.items()), sep="\n", flush=True)


if __name__ == "__main__":
    every = fleet, log, tables, boards
    main([part for part in every if part.__name__ in sys.argv[1:]] or every)
