#!/usr/bin/env python3
"""What ranks start with: arguments, environment, folder, CPUs and knowledge of their peers."""

import json
import os
import resource
import shutil
import subprocess
import sys
import unittest

from jobs import HOST, RANK, JobTest, Remote

WHOLE = [RANK, "init", "describe", "finalize"]
CPUS = [sys.executable, "-Ic", "import os; print(sorted(os.sched_getaffinity(0)))"]


def shell(text):
    return ["sh", "-c", text]


class Start(JobTest):
    def test_ranks_know_themselves_and_their_peers(self):
        for size in 1, 2, 5, 19:
            hosts = [self.host_of(rank, size) for rank in range(size)]
            ranks = self.descriptions("-np", size, *WHOLE)
            self.assertEqual([rank["rank"] for rank in ranks], list(range(size)))
            for number, rank in enumerate(ranks):
                local = [peer for peer in range(size) if hosts[peer] == hosts[number]]
                self.assertEqual((rank["size"], rank["host"]), (size, hosts[number]))
                self.assertGreaterEqual(rank["universe"], size)
                self.assertEqual(rank["local_size"], len(local))
                self.assertEqual(rank["local_rank"], local.index(number))
                expected = [
                    [host, hosts.index(host), local.index(peer) if peer in local else -1]
                    for peer, host in enumerate(hosts)
                ]
                self.assertEqual(rank["peers"], expected)

    def test_a_job_shares_a_secret_that_is_its_own(self):
        first, second = ({r["secret"] for r in self.descriptions("-n", 3, *WHOLE)} for _ in "12")
        self.assertEqual((len(first), len(second)), (1, 1))
        self.assertNotEqual(first, second)

    def test_programs_take_consecutive_ranks(self):
        ranks = self.descriptions("-n", 2, *WHOLE, ":", *WHOLE, ":", "-n2", *WHOLE)
        self.assertEqual([rank["app"] for rank in ranks], [0, 0, 1, 2, 2])

    def test_settings_are_per_program(self):
        (self.scratch / "sub").mkdir()
        show = shell('echo "$PLAIT_RANK/$PLAIT_SIZE $A,$B,$G,$PLAIT_BTL $(pwd -P) $PWD"')
        lines = self.lines(
            *["--btl", "ofi:tcp", "-genv", "G", "g", "-n", 1, "-x", "A=one=1", "-x", "B", *show],
            *[":", "-wdir", "sub", "-env", "B", "two", *show],
            env={"B": "inherited"},
        )
        here, sub = self.scratch, self.scratch / "sub"
        self.assertEqual(lines[0], f"0/2 one=1,inherited,g,ofi:tcp {here} {here}")
        self.assertEqual(lines[1], f"1/2 ,two,g,ofi:tcp {sub} {sub}")

    def test_arguments_and_variables_arrive_intact(self):
        odd = [
            "",
            " a  b ",
            "'\"\\",
            "$HOME `id` $(id);*",
            "two\nlines",
            "-n",
            "é\udcff",
            "x" * 99999,
        ]
        dump = "import json, os, sys; print(json.dumps([os.environ['ODD'], *sys.argv[1:]]))"
        value = "".join(odd[:-1])
        lines = self.lines("-n", 2, sys.executable, "-Ic", dump, *odd, env={"ODD": value})
        self.assertEqual(list(map(json.loads, lines)), [[value, *odd]] * 2)

    def test_a_program_is_found_in_path_in_its_folder_or_beside_mpirun(self):
        (self.scratch / "sub").mkdir()
        self.script("mine", "#!/bin/sh\necho top\n")
        self.script("sub/other", "echo sub\n")
        self.assertEqual(self.lines("-n", 1, "mine"), ["top"])
        self.assertEqual(self.lines("-n", 1, "-wdir", "sub", "./mine"), ["top"])
        self.assertEqual(self.lines("-n", 1, "-wdir", "sub", "./other"), ["sub"])
        self.assertEqual(self.lines("-n", 1, "-x", f"PATH={self.scratch}/sub", "other"), ["sub"])

    def test_ranks_inherit_no_blocked_signals_and_no_descriptors(self):
        masks = self.lines("-n", 2, "grep", "SigBlk", "/proc/self/status")
        self.assertEqual({int(line.split()[1], 16) for line in masks}, {0})
        self.assertEqual(self.lines("-n", 2, *shell("yes | head -n 1")), ["y", "y"])
        listing = "ls /proc/self/fd | grep -vx $PMI_FD"  # which is for MPICH to give itself away
        self.assertEqual(set(self.lines("-n", 40, "sh", "-c", listing)), set("0123"))

    def test_a_script_runs_one_program_after_another(self):
        step = " ".join(WHOLE)
        ranks = self.descriptions("-n", 2, *shell(f"{step} && {step}"))
        self.assertEqual([(rank["rank"], rank["size"]) for rank in ranks[::2]], [(0, 2), (1, 2)])
        self.assertEqual(len({rank["secret"] for rank in ranks}), 2)

    def test_a_program_that_ends_late_does_not_break_the_next_ones_start(self):
        loop = f"for i in $(seq 20); do {RANK} init finalize || exit; done; echo done"
        self.assertEqual(self.lines("-n", 6, *shell(loop)), ["done"] * 6)

    def test_a_rank_starts_independent_jobs(self):
        child = " ".join(WHOLE)
        for command, sizes in (child, [1]), (f"mpirun -n 3 {child}", [3] * 3):
            for steps in [f"1:run={command}", "finalize"], ["finalize", f"1:run={command}"]:
                ranks = self.descriptions("-n", 2, RANK, "init", *steps)
                self.assertEqual([rank["size"] for rank in ranks], sizes)


class RemoteStart(Remote, Start):
    pass


class OneHost(JobTest):
    def test_a_program_alone_is_one_rank_and_starts_no_thread(self):
        output = self.lines(RANK, "init", "describe", "run=ls /proc/$PPID/task", launcher=[])
        self.assertEqual(len(output), 2)
        rank = json.loads(output[-1])
        self.assertEqual((rank["rank"], rank["size"], rank["peers"]), (0, 1, [[HOST, 0, 0]]))

    def test_a_launcher_without_pmix_is_named(self):
        for variable, remedy in ("SLURM_STEP_NUM_TASKS", "--mpi=pmix"), ("PMI_SIZE", "mpirun"):
            self.assertIn(remedy, self.failure(1, *WHOLE, launcher=[], env={variable: "2"}))
            self.assertEqual(len(self.lines(*WHOLE, launcher=[], env={variable: "1"})), 1)

    def test_mpiexec_is_mpirun(self):
        self.assertEqual(self.lines("-n", 2, "echo", "x", launcher=["mpiexec"]), ["x", "x"])

    def test_cpus_are_divided_among_the_ranks(self):
        permitted = sorted(os.sched_getaffinity(0))
        for size in {1, min(2, len(permitted)), min(8, len(permitted))}:
            shares = map(json.loads, self.lines("-n", size, *CPUS))
            self.assertEqual(sorted(cpu for share in shares for cpu in share), permitted)

    def test_only_permitted_cpus_are_used(self):
        last = max(os.sched_getaffinity(0))
        confined = ["taskset", "-c", str(last), "mpirun"]
        self.assertEqual(self.lines(*CPUS, launcher=confined), [f"[{last}]"])
        self.assertEqual(self.lines("-n", 2, *CPUS, launcher=confined), [f"[{last}]"] * 2)

    def test_bind_to(self):
        two = sorted(os.sched_getaffinity(0))[:2]
        confined = ["taskset", "-c", ",".join(map(str, two)), "mpirun"]
        for words, expected in (
            (["-n", 3], {str(two)}),
            (["-n", 2, "--bind-to", "none"], {str(two)}),
            (["-n", 1, "--bind-to=hwthread"], {str(two[:1])}),
            (["-n", 4, "--bind-to", "hwthread"], {str([cpu]) for cpu in two}),
        ):
            self.assertEqual(set(self.lines(*words, *CPUS, launcher=confined)), expected, words)

    def test_bindings_are_reported(self):
        last = max(os.sched_getaffinity(0))
        confined = ["taskset", "-c", str(last), "mpirun", "--report-bindings"]
        errors = self.finish(self.start("-n", 1, "true", launcher=confined))[1]
        self.assertEqual(errors, f"plait: rank 0 ({HOST}) is bound to CPUs {last}\n")

    def test_a_low_limit_on_open_files_is_no_limit_on_ranks(self):
        def lower():
            resource.setrlimit(resource.RLIMIT_NOFILE, (32, 1024))

        self.assertEqual(self.lines("-n", 24, *shell("ulimit -n"), preexec_fn=lower), ["32"] * 24)

    def test_an_unusable_tmpdir_is_passed_over(self):
        self.assertEqual(len(self.lines("-n", 2, *WHOLE, env={"TMPDIR": "/no/such/folder"})), 2)

    def test_an_ordinary_user_needs_no_flag_either(self):
        if os.geteuid() != 0:
            self.skipTest("every other test shows it")
        self.scratch.chmod(0o755)
        self.temporary.chmod(0o777)
        for program in RANK, shutil.which("mpirun"):
            shutil.copy(program, self.scratch)
        ranks = self.lines("-n", 2, "./rank", *WHOLE[1:], launcher=["./mpirun"], user=65534)
        self.assertEqual(len(ranks), 2)

    def test_loopback_is_all_the_network_needed(self):
        if subprocess.run(["unshare", "--net", "ip", "link"], capture_output=True).returncode:
            self.skipTest("needs root and iproute2")
        isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec mpirun "$@"', "-"]
        self.assertEqual(len(self.lines("-n", 2, *WHOLE, launcher=isolated)), 2)
        down = ["unshare", "--net", "mpirun"]
        self.assertIn("loopback", self.failure(1, "-n", 2, *WHOLE, launcher=down))


if __name__ == "__main__":
    unittest.main()
