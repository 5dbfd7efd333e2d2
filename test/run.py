#!/usr/bin/env python3
"""Run the tests that the files named `manifest` under test/ list.

A line of a manifest is a command, run in the build folder with the staged installation first on
PATH. `{a,b}` makes one test of each alternative, and `$SOURCE` is the source tree. A line may
start with tags in brackets:

    [threads]   also runs under ThreadSanitizer, where no other line does
    [plain]     does not run under a sanitizer
    [alone]     has the machine to itself
    [idle]      mostly sleeps, and so runs beside the others instead of in turn with them
    [cuda]      is skipped in a build without CUDA
    [cluster]   needs root and a test bed, and runs only with --cluster

A test passes with status 0. Status 77 skips it, and its last line of output says why.
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
SKIP_STATUS = 77
TAGS = {"threads", "plain", "alone", "idle", "cuda", "cluster"}


@dataclass
class Test:
    command: str
    tags: set[str]


@dataclass
class Build:
    folder: Path
    sanitizer: str
    cuda: bool


def expand(line: str) -> list[str]:
    braces = re.search(r"\{([^{}]*,[^{}]*)\}", line)
    if not braces:
        return [line]
    before, after = line[: braces.start()], line[braces.end() :]
    return [text for word in braces[1].split(",") for text in expand(before + word + after)]


def read_manifests() -> list[Test]:
    tests = []
    for manifest in sorted((SOURCE / "test").rglob("manifest")):
        for line in manifest.read_text().replace("\\\n", " ").splitlines():
            if not line.strip() or line.startswith("#"):
                continue
            tagged = re.match(r"\[(.*?)\](.*)", line)
            tags = set(tagged[1].split()) if tagged else set()
            if tags - TAGS:
                sys.exit(f"{manifest}: unknown tag in: {line}")
            command = " ".join((tagged[2] if tagged else line).split())
            tests += [Test(text, tags) for text in expand(command)]
    return tests


def read_build(folder: Path) -> Build:
    makefile = (folder / "Makefile").read_text()
    sanitizer = re.search(r"^SANITIZE = -fsanitize=(\S+)", makefile, re.MULTILINE)
    cuda = re.search(r"^NVCC = \S", makefile, re.MULTILINE)
    return Build(folder, sanitizer[1] if sanitizer else "", bool(cuda))


def belongs(test: Test, build: Build) -> bool:
    if build.sanitizer == "thread":
        return "threads" in test.tags
    return not (build.sanitizer and "plain" in test.tags)


def environment(build: Build) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("PLAIT_")}
    support = SOURCE / "test/support"
    # To match its leaks in PMIx with a suppression, each rank would read all debugging data: that
    # is most of a short job's time. name_frames does it for the tests that fail.
    symbolize = int("address" not in build.sanitizer)
    return env | {
        "PATH": f"{build.folder}/stage/bin:{env['PATH']}",
        "SOURCE": str(SOURCE),
        "PLAIT_BUILD": str(build.folder),
        "PYTHONPATH": str(support),
        "PYTHONDONTWRITEBYTECODE": "1",
        "ASAN_OPTIONS": f"allocator_may_return_null=1:symbolize={symbolize}",
        "LSAN_OPTIONS": f"suppressions={support}/leaks.supp:print_suppressions=0",
        "TSAN_OPTIONS": f"suppressions={support}/races.supp:halt_on_error=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }


def name_frames(output: str) -> str:
    """Puts a function and a line in place of each (FILE+OFFSET) in a sanitizer's report."""

    def name(frame: re.Match[str]) -> str:
        command = ["addr2line", "-fp", "-e", frame[1], frame[2]]
        found = subprocess.run(command, capture_output=True, text=True).stdout.strip()
        return found if found and "??" not in found else frame[0]

    return re.sub(r"\((/[^()+\n]+)\+(0x[0-9a-f]+)\)", name, output)


def execute(test: Test, build: Build, timeout: float) -> tuple[int, str]:
    if "cuda" in test.tags and not build.cuda:
        return SKIP_STATUS, "this build has no CUDA"
    words = [word.replace("$SOURCE", str(SOURCE)) for word in shlex.split(test.command)]
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            ["env", *words],
            cwd=build.folder,
            env=environment(build),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        note = ""
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            note = f"\nno end after {timeout:g} seconds"
        status = process.wait()
        output.seek(0)
        return status, output.read() + note


def run(test: Test, build: Build, timeout: float, strict: bool) -> str:
    began = time.monotonic()
    status, output = execute(test, build, timeout)
    verdict = {0: "passed", SKIP_STATUS: "skipped"}.get(status, "failed")
    if strict and verdict == "skipped" and "cuda" not in test.tags:
        verdict = "failed"
    lines = output.strip().splitlines()
    shown = {"passed": [], "skipped": lines[-1:], "failed": [*lines[-60:], f"status {status}"]}
    heading = f"{verdict:8}{time.monotonic() - began:6.1f} s  {test.command}"
    print(name_frames("\n    ".join([heading, *shown[verdict]])) + "\n", end="", flush=True)
    return verdict


def pass_on_default_signals() -> None:
    """Under nohup or `&` some signals are ignored. Tests would inherit that, but not a handler."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build", type=Path, default=SOURCE / "build", help="the build folder")
    parser.add_argument("--jobs", type=int, default=max(2, len(os.sched_getaffinity(0)) // 4))
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one test")
    parser.add_argument("--cluster", action="store_true", help="also run the cluster tests")
    parser.add_argument("--strict", action="store_true", help="allow skips only for want of a GPU")
    parser.add_argument("--any", nargs="+", default=[""], metavar="WORD", help="must hold one")
    parser.add_argument("--without", nargs="+", default=[], metavar="WORD", help="must hold none")
    parser.add_argument("words", nargs="*", help="run only commands that hold all of these")
    args = parser.parse_args()

    pass_on_default_signals()
    build = read_build(args.build.resolve())
    tests = [
        test
        for test in read_manifests()
        if belongs(test, build) and all(word in test.command for word in args.words)
        if any(word in test.command for word in args.any)
        if not any(word in test.command for word in args.without)
        if args.cluster or "cluster" not in test.tags
    ]
    run_one = partial(run, build=build, timeout=args.timeout, strict=args.strict)
    with ThreadPoolExecutor(args.jobs) as pool, ThreadPoolExecutor(1) as sleepers:
        runs = [
            (sleepers if "idle" in test.tags else pool).submit(run_one, test)
            for test in tests
            if "alone" not in test.tags
        ]
        verdicts = [each.result() for each in runs]
    verdicts += [run_one(test) for test in tests if "alone" in test.tags]

    passed, failed, skipped = (verdicts.count(word) for word in ("passed", "failed", "skipped"))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
