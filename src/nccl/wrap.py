#!/usr/bin/env python3
"""Write the mechanical part of libnccl, from include/plait/nccl.h.

The body of ncclCommCount is `enum status nccl_comm_count(...)`, with the same parameters, but a
`struct nccl_comm *` for `comm`. Its wrapper takes the lock, checks the handle and the pointers, and
turns the status into a result. Functions that return no result are written by hand.

Outputs, under the current folder: src/nccl/bodies.h, src/nccl/wrappers.c for libplait, and
src/nccl/face.c, which is all of libnccl.
"""

import re
from pathlib import Path

HEADER = Path(__file__).resolve().parents[2] / "include/plait/nccl.h"
DECLARATION = re.compile(r"^(ncclResult_t |const char \*)(nccl\w+)\(([^)]*)\);", re.MULTILINE)
MAY_BE_NULL = {"input", "output", "buffer", "config", "devices", "excluded"}
TAKES_NULL_COMM = re.compile(r"ncclComm(Destroy|Abort|Finalize|Revoke)")
# Communication is recorded as it is submitted, and a watchdog's questions would bury the rest.
RECORDED = re.compile(r"ncclComm(Init\w+|Split|Shrink|Revoke|Finalize|Destroy|Abort)")

# The other names of 2.28 and 2.29. They take no notice of their arguments.
NOT_OFFERED = {
    "ncclResult_t": """CommGetUniqueId CommGrow CommMemStats CommQueryProperties CommResume
        CommSuspend DevCommCreate DevCommDestroy GetLsaDevicePointer GetLsaMultimemDevicePointer
        GetMultimemDevicePointer GetPeerDevicePointer GinBarrierCreateRequirement
        GinInboxA2ACreateRequirement GinOutboxCreateRequirement LLA2ACreateRequirement
        LsaBarrierCreateRequirement PutSignal Signal WaitSignal""",
    "int": "LLA2ACalcSlots TeamRankToLsa TeamRankToWorld",
    "struct device_team": "TeamLsa TeamRail TeamWorld",
    "void": "ResetDebugInit ResetDebugInitInternal",
}
REFUSALS = {
    "ncclResult_t": "return {};",
    "int": "{};\n    return -1;",
    "struct device_team": "{};\n    return (struct device_team){{0, -1, 0}};",
    "void": "{};",
}


def body_name(name: str) -> str:
    return re.sub(r"(?<=[a-z])([A-Z])", r"_\1", name).lower()


def names_in(parameters: list[str]) -> list[str]:
    return [re.findall(r"\w+", each)[-1] for each in parameters if each != "void"]


def write_wrapper(name: str, parameters: list[str]) -> str:
    names = names_in(parameters)
    steps = [
        f'nccl_check_pointer({word}, "{word}")'
        for word, declared in zip(names, parameters, strict=False)
        if "*" in declared and word not in MAY_BE_NULL and declared != "void *handle"
    ]
    lines = ["if (!comm)\n        return ncclSuccess;"] if TAKES_NULL_COMM.fullmatch(name) else []
    lines += ["nccl_enter();", "enum status status = OK;"]
    if "comm" in names:
        lines.append("struct nccl_comm *found = NULL;")
        steps.insert(0, "nccl_find_comm(comm, &found)")
    arguments = ", ".join("found" if word == "comm" else word for word in names)
    steps.append(f"{body_name(name)}({arguments})")
    work = [f"status = status == OK ? {step} : status;" for step in steps]
    if RECORDED.fullmatch(name):
        work = [f'struct call *call = CALL_ENTER("{name}", .traits = 0);', *work]
        work.append("call_leave(call);")
    lines += [*work, f'return nccl_leave("{name}", status);']
    body = "".join(f"    {line}\n" for line in lines)
    return f"\nncclResult_t plait_{name}({', '.join(parameters)})\n{{\n{body}}}\n"


def write_entry(result: str, name: str, parameters: str, body: str) -> str:
    return (
        f"\nEXPORT {result} p{name}({parameters});\n"
        f"{result} p{name}({parameters})\n{{\n    {body}\n}}\n"
        f'EXPORT {result} {name}({parameters}) __attribute__((weak, alias("p{name}")));\n'
    )


def main() -> None:
    bodies = ['#pragma once\n#include "nccl/entry.h"\n']
    wrappers = ['#include "nccl/bodies.h"\n']
    face = [
        '#include "nccl/bodies.h"\n',
        "struct device_team {\n    int size, rank, stride;\n};\n",
        "__attribute__((constructor)) static void load(void)\n{\n    plait_nccl_load();\n}\n",
    ]
    for result, name, text in DECLARATION.findall(HEADER.read_text()):
        parameters = [" ".join(each.split()) for each in text.split(",")]
        declared = ", ".join(parameters)
        bodies.append(f"EXPORT {result} plait_{name}({declared});\n")
        call = f"return plait_{name}({', '.join(names_in(parameters))});"
        face.append(write_entry(result, name, declared, call))
        if result.startswith("ncclResult_t"):
            own = declared.replace("ncclComm_t comm", "struct nccl_comm *comm")
            bodies.append(f"enum status {body_name(name)}({own});\n")
            wrappers.append(write_wrapper(name, parameters))
    for result, names in NOT_OFFERED.items():
        for name in names.split():
            refusal = REFUSALS[result].format(f'plait_nccl_refuse("nccl{name}")')
            face.append(write_entry(result, f"nccl{name}", "void", refusal))

    Path("src/nccl").mkdir(parents=True, exist_ok=True)
    for file, parts in {"bodies.h": bodies, "wrappers.c": wrappers, "face.c": face}.items():
        Path("src/nccl", file).write_text("/* Written by wrap.py. */\n" + "".join(parts))


if __name__ == "__main__":
    main()
