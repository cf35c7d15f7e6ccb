"""`cmake --install` and the Debian package, used away from the checkout and the build.

tests/guest tries the package and the units under a real systemd.
"""

import re
import shlex
import shutil

import pytest

from harness import BIN, ROOT
from harness.commands import run

BUILD = BIN.parent
UNITS = ["allot-server.service", "allot-executor.service", "allot-jobs.service"]

PROGRAM = r"""
#include <allot.h>
#include <stdio.h>

int main(void)
{
    const char *command[] = {"sh", "-c", "exit 7"};
    const struct allot_job_status *status;
    struct allot *allot;
    int64_t id;
    if (allot_open(NULL, &allot))
        return 1;
    struct allot_job *job = allot_job_new(allot, command, 3);
    if (allot_job_set(job, "budget", "team") || allot_job_set(job, "gpus", "1") ||
        allot_job_set(job, "min-runtime", "0") || allot_submit(job, NULL, &id) ||
        allot_wait(allot, id, -1, &status))
        return fputs(allot_error(allot), stderr), 1;
    printf("%s %s %d\n", allot_version(), status->state, status->exit_status);
    return 0;
}
"""

pytestmark = [
    pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="ALLOT_BIN is not a build"),
    pytest.mark.skipif(
        "ALLOT_SANITIZE:BOOL=ON" in "".join(p.read_text() for p in BUILD.glob("CMakeCache.txt")),
        reason="a sanitized build is not for installing"),
]


@pytest.fixture
def prefix(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    return tmp_path / "prefix"


def test_the_installed_programs_and_library_run_jobs(prefix, tmp_path):
    allot, dev = prefix / "bin/allot", tmp_path / "dev"
    here = {"cwd": tmp_path, "config": dev / "client.yaml"}
    run(allot, "dev", "up", "--dir", dev, "--replicas=1", "--nodes=1", **here)
    run(allot, "budget", "set", "team", "--weight=1", **here)
    shim = run(allot, "run", "--budget=team", "--gpus=1", "--", "sh", "-c",
               "readlink /proc/$PPID/exe", **here)
    assert shim.stdout == f"{prefix}/bin/allot-executor\n"

    [pc] = prefix.rglob("allot.pc")
    flags = run("pkg-config", "--cflags", "--libs", pc).stdout
    (tmp_path / "main.c").write_text(PROGRAM)
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "main.c", *shlex.split(flags), **here)
    assert "[liballot.so.0]" in run("readelf", "-d", "a.out", **here).stdout
    version = run("pkg-config", "--modversion", pc).stdout.strip()
    result = run("./a.out", env={"LD_LIBRARY_PATH": str(pc.parents[1])}, **here)
    assert result.stdout == f"{version} failed 7\n"

    exported = run("nm", "-D", "--defined-only", "-j", pc.parents[1] / "liballot.so").stdout.split()
    assert set(exported) == set(re.findall(r"ALLOT_API [^(]*?(allot_\w+)\(",
                                           (prefix / "include/allot.h").read_text()))
    for binary in [*prefix.glob("bin/*"), pc.parents[1] / "liballot.so"]:
        assert str(ROOT) not in run("readelf", "-d", binary).stdout
    run(allot, "dev", "down", "--dir", dev, **here)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(prefix):
    units = [prefix / "lib/systemd/system" / name for name in UNITS]
    # This also checks that the programs and the manual pages that they name exist.
    result = run("systemd-analyze", "verify", *units, env={"MANPATH": str(prefix / "share/man")})
    assert "allot" not in result.stdout + result.stderr
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", units[0])


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is not Debian")
def test_the_package_holds_everything_and_names_its_libraries(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path,
        "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=zstd", timeout=300)
    [package] = tmp_path.glob("allot_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ("libraft", "liblmdb", "libuv", "libssl", "sysusers"))

    root = tmp_path / "root"
    run("dpkg-deb", "--extract", package, root)
    assert [path.name for path in root.iterdir()] == ["usr"]
    for pattern in ("bin/allot", "include/allot.h", "lib/**/liballot.so.0", "lib/sysusers.d/*",
                    "share/man/man1/allot.1.gz", "share/bash-completion/completions/allot",
                    "share/doc/allot/copyright", "share/doc/allot/changelog.Debian.gz"):
        assert list(root.glob(f"usr/{pattern}")), pattern
    for name in UNITS:
        for program in re.findall(r'^Exec\w+="(.*?)"',
                                  (root / "usr/lib/systemd/system" / name).read_text(), re.M):
            assert program.startswith("/usr/") and (root / program[1:]).is_file()
    [pc] = root.rglob("allot.pc")
    assert run("pkg-config", "--variable=prefix", pc).stdout == "/usr\n"
