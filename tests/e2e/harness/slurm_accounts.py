"""A real Slurm cluster that keeps accounts. It also needs Debian's slurmdbd and mariadb-server."""

import shutil

import pytest

from harness.slurm import Slurm
from harness.waiting import wait_until

CONFIG = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStoragePass={dir}/munge.socket
AccountingStorageTRES=gres/gpu
PriorityType=priority/multifactor
"""
DAEMON_CONFIG = """\
AuthInfo=socket={dir}/munge.socket
DbdHost=control
SlurmUser=root
PidFile={dir}/accounts.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


class SlurmWithAccounts(Slurm):
    def __init__(self, directory, config="", **options):
        for name in ("slurmdbd", "mariadbd", "mariadb-install-db"):
            if not shutil.which(name):
                pytest.skip(f"needs Debian's slurmdbd and mariadb-server: there is no {name}")
        super().__init__(directory, config=CONFIG.format(dir=directory) + config, **options)
        (directory / "slurmdbd.conf").write_text(DAEMON_CONFIG.format(dir=directory))
        (directory / "slurmdbd.conf").chmod(0o600)

    def start(self, host, *argv):
        if argv[0] == "slurmctld":
            self._start_accounts()
        super().start(host, *argv)

    def _start_accounts(self):
        database = ["--no-defaults", "--user=root", f"--datadir={self.dir}/database"]
        socket = self.dir / "database.socket"
        self.run("mariadb-install-db", *database, "--skip-test-db")
        self.start("database", "mariadbd", *database, f"--socket={socket}", "--skip-grant-tables",
                   "--bind-address=127.0.0.1")
        wait_until(socket.exists, "MariaDB")
        self.start("control", "slurmdbd", "-D")
        wait_until(lambda: self.run("sacctmgr", "-i", "add", "cluster", "peer",
                                    status=None).returncode == 0, "slurmdbd")
