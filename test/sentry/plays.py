"""What the tests of reports share: jobs that play scripts (play.c), and `plait status` on them."""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "launcher"))
from jobs import DEADLINE, JobTest, Remote  # noqa: E402

PLAY = str(Path(os.environ["PLAIT_BUILD"]) / "test/sentry/play")
TCP = "--btl", "ofi:tcp"
__all__ = ["DEADLINE", "PLAY", "TCP", "PlayTest", "Remote"]


class PlayTest(JobTest):
    """Most of these jobs sleep, so a test starts all of its own at once."""

    def play(self, ranks, script, *options, **how):
        if not {"init", "multiple"} & set(script.split()):
            script = f"init {script} finalize"
        how["env"] = {"MPIEXEC_TIMEOUT": str(DEADLINE)} | how.get("env", {})
        return self.start(*options, "-n", ranks, PLAY, *script.split(), **how)

    def release(self, name="go"):
        (self.scratch / name).touch()

    def next_report(self, job, lines=2):
        """The first lines of the job's next report of a stall."""
        heading = next(line for line in job.stderr if "stall" in line)
        return heading + "".join(job.stderr.readline() for _ in range(lines - 1))

    def ask(self, *words, prefix=()):
        command = [*prefix, "plait", "status", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)

    def await_states(self, job, *expected, **how):
        """The report, once its groups have these (state, ranks), in this order."""
        seen = {}

        def matches():
            answer = self.ask(job, "--json", **how)
            seen.update(json.loads(answer.stdout or "{}"), errors=answer.stderr)
            return [(g["state"], g["ranks"]) for g in seen.get("groups", [])] == list(expected)

        try:
            self.wait_until(matches, 30)
        except AssertionError:
            self.fail(seen)
        return seen
