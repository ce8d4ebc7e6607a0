"""`motewise selftest`: try attached boards."""

from motewise_host.cli import fleet_options, options
from motewise_host.cli.program import command
from motewise_host.text import terminal
from motewise_host.text.wording import counted
from motewise_sim.errors import JobError


@command("Example: motewise selftest --port '/dev/ttyUSB*'")
def selftest(ports: fleet_options.Ports, as_json: options.Json = False) -> None:
    """Test flashed boards, and print a report to paste into a bug report.

    It checks each board's arithmetic, free memory, sensors and links, and the frames between the
    boards that are attached. Each board stops for about half a minute, and carries on with all
    that it had learned. The report holds no secrets.
    """
    from motewise_host.selftest import examination, findings
    from motewise_host.serial import discover

    boards = examination.examine(discover.within_limit(discover.require(ports.patterns)))
    found = findings.report(boards)
    if as_json:
        terminal.print_json(found)
    else:
        findings.print_report(found)
    if failed := [board for board in found["boards"] if not board["ok"]]:
        first = next(check for check in failed[0]["checks"] if check["ok"] is False)
        count = f"{len(failed)} of {counted(len(boards), 'board')}"
        raise JobError(f"{count} failed; {failed[0]['port']}: {first['name']}: {first['detail']}")
