"""Many people's jobs, through allot-fill, and what they cost a replica."""

import json
from pathlib import Path

from processes import run
from system import Figures

PATIENCE = 7200
TEAMS, PROJECTS = 10, 5


def add_users(directory: Path, count: int) -> list[str]:
    """Add user-0 and so on, in up to 50 budgets. Return the path of each one's client.yaml."""
    budgets = [f"team-{n % TEAMS}/project-{n // TEAMS % PROJECTS}" for n in range(count)]
    table = directory / "budgets.csv"
    table.write_text("budget,weight\n" + "".join(f"{path},1\n" for path in sorted(set(budgets))))
    run("allot", "budget", "apply", str(table))
    paths = []
    for number, budget in enumerate(budgets):
        path = directory / f"user-{number}.yaml"
        path.touch(mode=0o600)
        path.write_text(
            run("allot", "user", "add", path.stem, "--budget", budget, "--unix-user", "nobody"))
        paths.append(str(path))
    return paths


def fill(users: list[str], jobs: int, *options: str) -> Figures:
    figures: Figures = json.loads(
        run("allot-fill", f"--jobs={jobs}", *options, *users, timeout=PATIENCE))
    return figures


def disk_bytes(data: Path, files: str = "*") -> int:
    return sum(512 * path.stat().st_blocks for path in data.rglob(files))
