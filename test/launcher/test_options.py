#!/usr/bin/env python3
"""The command line, host files and placement. Nothing here starts a job on another host."""

import unittest

from jobs import HOST, JobTest


class Options(JobTest):
    def hosts_of(self, *words, **how):
        output, errors = self.finish(self.start("--dry-run", *words, "true", **how))
        self.assertEqual(errors, "")
        return " ".join(line.split()[3].rstrip(":") for line in output.splitlines())

    def refusal(self, *words, **how):
        message = self.failure(2, "--dry-run", *words, **how)
        self.assertEqual(message.count("\n"), 1)
        return message

    def file(self, content):
        (self.scratch / "hosts").write_bytes(content)
        return "hosts"

    def test_help_and_version(self):
        text = "\n".join(self.lines("--help"))
        for option in "-np", "-x", "-wdir", "--bind-to", "--tag-output", "--timeout", "--btl":
            self.assertIn(option, text)
        self.assertRegex(self.lines("--version")[0], r"Plait\) \d")

    def test_a_bad_command_line_gets_one_line(self):
        for line, cause in (
            ("", "no program"),
            ("-n 2", "no program"),
            ("true :", 'no program is named after ":"'),
            ("--frobnicate true", "unknown option --frobnicate"),
            ("--tag-output=1 true", "unknown option"),
            ("- true", "unknown option -"),
            ("-n", "-n needs a value"),
            ("--mca x", "a name and a value"),
            *((f"-n {n} true", f'-n: "{n}" is not') for n in ("0", "-1", "2x", "1.5", "9" * 30)),
            ("-n 9000 true", "the limit is 8192"),
            ("-n 4000000 true : -n 4000000 true", "at most 4194304 ranks"),
            *((f"--timeout {t} true", "seconds") for t in ("soon", "-1", "nan", "inf", "5m")),
            ("--bind-to moon true", "hwthread, core"),
            ("--map-by moon true", "slot, node"),
            ("--map-by ppr:2:socket true", "ppr:N:node"),
            ("-x =1 true", "names no variable"),
            ("--launch-agent= true", "empty"),
            ("-H a:0 true", "slots"),
            ("-H , true", "no host"),
            ("-H -oProxyCommand=x true", "not a host name"),
            ("-H n[3-1] true", "not a range"),
            ("-H n[0-99999999] true", "at most 65536"),
            ("-H a,b -ppn 2 -n 5 true", "5 ranks do not fit on 2 hosts"),
            ("--hostfile absent true", "cannot open the host file absent"),
            ("--hostfile . true", "Is a directory"),
            ("--hostfile /dev/zero true", "64 MiB"),
        ):
            self.assertIn(cause, self.refusal(*line.split()))

    def test_options_after_the_program_are_its_own(self):
        self.assertEqual(self.lines("-n=1", "--", "echo", "x", "--help", "-n"), ["x --help -n"])

    def test_a_dry_run_shows_each_rank(self):
        lines = self.lines("--dry-run", "-H", "a,b", "-n", 1, "absent", "it's", ":", "b c")
        self.assertEqual(lines, [r"rank 0 on a: absent 'it'\''s'", "rank 1 on b: 'b c'"])

    def test_placement(self):
        for line, expected in (
            ("--host a:2,b:3", "a a b b b"),
            ("-H a,b,a", "a a b"),
            ("-H a -H B,b", "a B B"),
            ("-hosts a:4,b:4 -n 5", "a a a a b"),
            ("-H a,b -n 6", "a a a b b b"),
            ("-H a:2,b -n 6", "a a a a b b"),
            ("-H a:9,b -ppn 2", "a a b b"),
            ("-H a,b,c -N 2 -n 3", "a a b"),
            ("-H a,b --map-by ppr:2:node", "a a b b"),
            ("-H a:3,b:1,c:2 --map-by node", "a b c a c a"),
            ("-H a,b --map-by node -n 5", "a b a b a"),
            ("-H n[08-10,3]x:1,m[1-2]r[1-2]", "n08x n09x n10x n3x m1r1 m1r2 m2r1 m2r2"),
            (
                "-H 192.0.2.1:2,2001:db8::1,[2001:db8::2]:1",
                "192.0.2.1 192.0.2.1 2001:db8::1 2001:db8::2",
            ),
            (f"-H localhost,a,127.0.0.1,{HOST}", f"{HOST} {HOST} {HOST} a"),
            ("-N 2", f"{HOST} {HOST}"),
            ("-H a:2,b:2 -n 1 true : -n 2", "a a b"),
            ("-H a:2 true : -H b:2,a", "a a b b a"),
        ):
            self.assertEqual(self.hosts_of(*line.split()), expected, line)

    def test_host_files_as_people_write_them(self):
        for content in (
            b"a\na\nb\n",
            b"a:2\nb",
            b"a\nb\na\n",
            b"a slots=2\nb slots=1 max_slots=8\n",
            b"a max-slots=2\nb\n",
            b"a slots = 2\nb : 1\n",
            b"a:2,b\n",
            b"# two hosts\n\n  a\tslots=2  # the fast one\n\t\nb#\n",
            b"\xef\xbb\xbfa:2\r\nb\r\n",
            b"a:2\rb\r",
            b"a\xc2\xa0SLOTS=2\n\xef\xbb\xbfb \n",
        ):
            for option in "--hostfile", "-f", "-machinefile":
                self.assertEqual(self.hosts_of(option, self.file(content)), "a a b", content)

    def test_a_host_file_error_names_its_line(self):
        for line, cause in (
            (b"b:many", '"many"'),
            (b"b slots=0", '"0"'),
            (b"b slots=", "slots"),
            (b"b slot=2", '"slot" is not a setting'),
            (b"b 4", '"4" follows a host'),
            (b"b:2 slots=3", "both 2 and 3"),
            (b"b;reboot", "not a host name"),
            (b"slots=2", "not a host name"),
        ):
            message = self.refusal("-f", self.file(b"a\r\n\r\n" + line + b"\r\nc\r\n"), "true")
            self.assertIn("host file hosts: line 3: ", message)
            self.assertIn(cause, message)
        self.assertIn("names no host", self.refusal("-f", self.file(b"# a\n"), "true"))
        self.assertIn("UTF-16", self.refusal("-f", self.file("a\n".encode("utf-16")), "true"))
        limited = self.file(b"a max_slots=2\n")
        self.assertIn("max_slots is 2", self.refusal("-f", limited, "-n", 3, "true"))

    def test_kubeflow_host_files(self):
        for file, slots in (
            ("OMPI_MCA_orte_default_hostfile", "OMPI_MCA_orte_set_default_slots"),
            ("I_MPI_HYDRA_HOST_FILE", "I_MPI_PERHOST"),
            ("HYDRA_HOST_FILE", "I_MPI_PERHOST"),
        ):
            env = {file: self.file(b"w-0.job.svc slots=1\nw-1.job.svc\n"), slots: "2"}
            self.assertEqual(self.hosts_of(env=env), "w-0.job.svc w-1.job.svc w-1.job.svc")
            self.assertEqual(self.hosts_of("-H", "a:1", env=env), "a")

    def test_a_slurm_allocation(self):
        env = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "n[09-10],gpu1"}
        env["SLURM_TASKS_PER_NODE"] = "2(x2),1"
        self.assertEqual(self.hosts_of(env=env), "n09 n09 n10 n10 gpu1")
        self.assertEqual(self.hosts_of("-n", 3, env=env), "n09 n09 n10")
        self.assertEqual(self.hosts_of("-N", 1, env=env), "n09 n10 gpu1")
        self.assertEqual(self.hosts_of("-n", 1, env=env | {"PMIX_NAMESPACE": "outer"}), HOST)
        for counts in "2(x2)", "2(x4)", "two":
            message = self.refusal("true", env=env | {"SLURM_TASKS_PER_NODE": counts})
            self.assertIn("Slurm's allocation", message)

    def test_other_launchers_options_pass_with_at_most_one_note(self):
        silent = "--allow-run-as-root --oversubscribe -genvall -bind-to none -map-by slot -np 1"
        self.assertEqual(self.lines(*silent.split(), "-genv", "A=1", "printenv", "A"), ["1"])
        noted = "--mca pml ob1 -mca btl ^openib --prefix /opt --map-by socket:PE=4 -n 1 true"
        errors = self.finish(self.start(*noted.split()))[1]
        self.assertRegex(errors, r"\Aplait: note: .*pml ob1.*\^openib.*--prefix.*PE=4\n\Z")


if __name__ == "__main__":
    unittest.main()
