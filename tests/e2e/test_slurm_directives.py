"""What #SBATCH lines become. test_slurm_scripts.py compares whole scripts with real Slurm."""

import shlex

import pytest

from harness import wait_until

pytestmark = pytest.mark.cluster(replicas=1, nodes=2, gpus=4)

MEANINGS = {
    "-N2 --gres=gpu:3": "--nodes 2 --gpus 6",
    "--gres gpu": "--nodes 1 --gpus 1",
    "--gres=gpu:a100:2": "--gpus 2",
    "-G 8": "--nodes 2 --gpus 8",
    "--gpus=8 --gpus-per-node=4": "--nodes 2 --gpus 8",
    "-n6 --gpus-per-task=1 -c2": "--nodes 2 --gpus 6 --cpus 6",
    "-N2 -n3 --gpus-per-task=2": "--gpus 8",
    "-n4 --tasks-per-node=2 --gres=gpu:1": "--nodes 2 --gpus 2",
    "-n40 --gres=gpu:1": "--nodes 2 --gpus 2",
    "-n4 --ntasks-per-gpu=2": "--nodes 1 --gpus 2",
    "-N2 -n1 -G1": "--nodes 1",
    "-G2 --cpus-per-gpu=3 --mem-per-gpu=2g": "--cpus 6 --mem 4G",
    "-G1 -n2 -c4 --mem-per-cpu=512": "--cpus 8 --mem 4G",
    "-G1 --mem=2048000K": "--mem 2000M",
    "-G1 --mem=0": "--all-mem",
    "-G1 --mem-per-cpu=0": "--all-mem",
    "--gres=gres:gpu:2 --gpus= -C '' --nodelist= --reservation= -J '' -D '' -e '' -a ''":
        "--gpus 2 --name job.sbatch",
    "-N2 --exclusive": "--exclusive --nodes 2",
    "-G1 --time=15": "--time 15m --min-runtime 15m",
    "-G1 -t 1:30": "--time 2m",
    "-G1 -t 2:00:00 --time-min=30": "--time 2h --min-runtime 30m",
    "-G1 -t 1-12": "--time 1d12h --min-runtime 8h",
    "-G1 -t 1-0:30": "--time 1d30m",
    "-G1 -t UNLIMITED": "--min-runtime 8h",
    "-G1 --signal=B:SIGUSR1@90": "--signal B:SIGUSR1@1m30s --grace 2m",
    "-G1 --signal=10": "--signal 10@1m",
    "-G1 -A speech": "--budget lab/speech",
    "-G1 -A SPEECH": "--budget lab/speech",
    "-G1 -A mixed": "--budget mixed/admin.user",
    "-G1 -A plain": "--budget plain/admin",
    "-G1 --account=lab/a/twin": "--budget lab/a/twin",
    "-G1 -p default --nice=5 -H --no-requeue": "--pool default --priority -5 --hold --no-resume",
    "-G1 -a 9,1-3%2": "--array 1,2,3,9%2 --output slurm-%A_%a.out",
    "-G1 -d singleton --begin=now+2hours": "--singleton --begin +2h",
    "-G1 -t60 --deadline=now+3hours": "--start-by +2h",
    "-G1 -o 'a b-%J-%N-%q' -e none": "--output 'a b-%j-%N-%%q' --error /dev/null",
    "-G1 --export=ALL,A=1": "--env A=1",
    "-G1 --export=NONE": "--clean-env",
}

REFUSALS = {
    "--nodes=two": '--nodes: "two" is not a number of nodes',
    "--time=1h": '--time: "1h" is not a time',
    "--mem=1.5G": '--mem: "1.5G" is not a size',
    "--gres=mps:50": '--gres: "mps" is not supported',
    "--gres=gpu:0.5": '--gres: "gpu:0.5" is not gpu[:TYPE][:COUNT]',
    "--mem=1G --mem-per-cpu=1G": "--mem-per-cpu cannot go with",
    "--nodelist=n1": "--nodelist=n1 is not supported",
    "--wrap=true": "--wrap=true is not supported",
    "--mpi=pmix": "--mpi=pmix is not supported",
    "hetjob": "hetjob is not supported",
    "--noodes=2": "unknown option --noodes: did you mean --nodes?",
    "--gpus-per=2": "--gpus-per could be",
    "--job-name": "--job-name needs a value",
    "--job-name=two words": '"words" is not an option',
    "--job-name='open": "a quote is never closed",
    "--signal=KILL@5": '--signal: "KILL" cannot be a stop notice',
    "--array=5-1": "--array 5-1",
    "-d aftercorr:1": '--dependency: "aftercorr" is not supported',
    "-d afterok:1?afterok:2": '--dependency: "?" is not supported',
    "-d after:1+5": '--dependency: a delay, as in "1+5", is not supported',
    "-d afterok:77": "--dependency: there is no job 77",
    "-C a|b": '--constraint: "a|b" is not supported',
    "-A twin": '--account: "twin" could be the budget "lab/a/twin" or "lab/b/twin"',
}


def write(cluster, directives, body="true"):
    path = cluster.workdir / "job.sbatch"
    path.write_text(f"#!/bin/bash\n#SBATCH -A team -t5\n#SBATCH {directives}\n{body}\n")
    return path.name


def flags_of(words):
    flags = {}
    for word in words:
        if word.startswith("--"):
            values = flags.setdefault(word, [])
        else:
            values.append(word)
    return flags


def translate(cluster, script, *flags, **options):
    return flags_of(cluster.json("submit", "--dry-run", *flags, script, **options)["translation"])


def test_directives_keep_their_meaning(cluster):
    cluster.budgets(**{"lab/speech": 1, "lab/a/twin": 1, "lab/b/twin": 1})
    cluster.budgets(**{"mixed/admin/x": 1, "mixed/admin.user": 1, "plain/admin": 1})
    for directives, meaning in MEANINGS.items():
        seen = translate(cluster, write(cluster, directives))
        wanted = flags_of(shlex.split(meaning))
        assert {flag: seen.get(flag) for flag in wanted} == wanted, directives
    for directives, complaint in REFUSALS.items():
        result = cluster.allot("submit", write(cluster, f"-G1 {directives}"), status=None)
        assert result.returncode in (1, 2) and f"job.sbatch:3: {complaint}" in result.stderr

    assert "nowhere" in cluster.allot("submit", write(cluster, "-G8 -p nowhere"), status=1).stderr

    script = write(cluster, "-N2 --gres=gpu:4 -J theirs --mem=0 -A speech\n#ALLOT --name ours")
    seen = translate(cluster, script, "--nodes=1", "--time=2h", "--mem=1G", "--budget=team")
    assert "--all-mem" not in seen
    assert [seen[flag] for flag in ("--gpus", "--name", "--min-runtime", "--budget")] == [
        ["4"], ["ours"], ["2h"], ["team"]]
    assert translate(cluster, script, "--gpus=2")["--gpus"] == ["2"]
    assert translate(cluster, script, env={"SBATCH_TIMELIMIT": "9"})["--time"] == ["9m"]

    (cluster.workdir / script).write_bytes(
        "\ufeff#!/bin/sh\r\n".encode() + b"# A header\r\n\r\n" * 3000 +
        b"#SBATCH --mail-type=ALL\r\n#SBATCH -A team -t 5 # Minutes\r\ntrue\r\n#SBATCH -N9\r\n")
    result = cluster.allot("submit", "--dry-run", script)
    assert result.stdout.startswith("job.sbatch means: --budget team --gpus 1 ")
    assert " --time 5m " in result.stdout
    for warning in (":6002: --mail-type is ignored", ":6005: this #SBATCH line follows a command",
                    "asks for no GPU"):
        assert warning in result.stderr
    assert cluster.json("queue", "--all") == []


def test_dependencies_and_whole_nodes(cluster):
    def submit(directives, *flags):
        output = cluster.allot("submit", *flags, write(cluster, directives)).stdout
        return [int(job) for job in output.split()]

    def awaited(job):
        return [one["job"] for one in cluster.job(job)["after"]]

    array = submit("-G1 -H -a 4-6 -J sweep")
    assert awaited(submit(f"-G1 -d afterok:{array[0]}")[0]) == array
    assert awaited(submit(f"-G1 -d afterany:{array[0]}_5")[0]) == [array[1]]
    follower, = submit(f"-G1 -d after:{array[0]}_4")
    assert cluster.job(follower)["after"] == [{"job": array[0], "condition": "started"}]

    # Only the same user's jobs of the same name count, and each of those, however it ends.
    stranger = cluster.add_user("stranger", "team")
    cluster.submit("true", name="chain", hold=True, config=stranger)
    first, = submit("-G1 -J chain -H")
    second, = submit("-G1 -J chain -d singleton")
    third = cluster.submit("true", name="chain", singleton=True)
    assert awaited(third) == [first, second]
    cluster.allot("update", array[2], "--name", "chain")
    assert awaited(submit("-G1 -J chain -d singleton")[0]) == [array[2], first, second, third]
    assert awaited(submit("-G1 -J sweep -d singleton")[0]) == array[:2]
    cluster.allot("cancel", second)
    assert awaited(third) == [first] and cluster.job(third)["state"] == "queued"
    cluster.allot("cancel", first)
    cluster.allot("wait", third)

    for directives, used in (("--exclusive -G1 --mem=1G", (4, 32, 1024)),
                             ("--mem=0 -G1", (1, 8, 4 * 65536))):
        job = int(cluster.allot("submit", write(cluster, directives, "sleep 600")).stdout)
        name, = cluster.wait_state(job, "running")["attempts"][0]["nodes"]
        node, = (node for node in cluster.json("node", "list") if node["name"] == name)
        assert (node["gpus_used"], node["cpus_used"], node["memory_mib_used"]) == used
        cluster.allot("cancel", job, "--timeout", "1m")
        wait_until(lambda: cluster.job(job)["state"] == "cancelled", "the job to go")

    # With a pool of CPUs, a script that asks for no GPU gets none.
    cluster.allot("dev", "up", "--dir", cluster.dir, "--nodes", 3, "--gpus", 0)
    node = cluster.json("node", "list")[2]
    body = 'srun sh -c \'echo "$SLURM_CPUS_ON_NODE [$CUDA_VISIBLE_DEVICES]"\''
    assert cluster.allot("run", write(cluster, "-n2 -c2", body)).stdout == "4 []\n" * 2
    whole = cluster.allot("run", write(cluster, f"--exclusive -p {node['pool']}", body))
    assert whole.stdout == f"{node['cpus']} []\n"
