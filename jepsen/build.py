"""Where the programs of a build with -DALLOT_FAULTS=ON are."""

import subprocess
from pathlib import Path

from jepsen.system import ROOT, SuiteError


class Build:
    def __init__(self, directory: Path) -> None:
        self.allot = directory / "bin/allot"
        self.server = directory / "bin/allot-server"
        self.executor = directory / "bin/allot-executor"
        self.planted_server = directory / "jepsen/allot-server-planted"
        self.job = directory / "jepsen/allot-recorded-job"
        self.driver = directory / "jepsen/libdriver.so"
        self.bad_disk = directory / "jepsen/libbad-disk.so"
        for path in vars(self).values():
            if not path.exists():
                raise SuiteError(f"{path} is missing: build with -DALLOT_FAULTS=ON")


def make_build() -> Build:
    directory = ROOT / "build-jepsen"
    print(f"Building in {directory}", flush=True)
    for script, *arguments in (["install-packages", "build", "faults"],
                               ["build", str(directory), "-DALLOT_FAULTS=ON"]):
        if subprocess.call([ROOT / "deploy" / script, *arguments]):
            raise SuiteError(f"deploy/{script} failed")
    return Build(directory)
