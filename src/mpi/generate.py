#!/usr/bin/env python3
"""Write the mechanical part of the MPI library, from the ABI's table and the bodies in src/mpi/*/.

The body of MPI_Comm_split is `enum status mpi_comm_split(...)`, with the table's parameters in
order, in a file that includes "mpi/bodies.h". A function exists just when it has a body. Its
wrapper takes the lock, checks that MPI is running, converts the arguments, notes the call in the
record, calls the body, and raises any error on the first communicator, window, file, session or
error handler among the arguments (but see mpi_blame).

A body asks for a conversion by the type that it declares; the table's own type passes unchanged.

    table               body
    MPI_Comm, ...       struct comm *, ...  looked up; only MPI_INFO_NULL is allowed, as NULL
    int                 MPI_Count           widened
    const int[], ...    struct integers     of any width
    int *               MPI_Count *         an output, MPI_UNDEFINED if too large; but `position`
                                            is an input too, and too large is an error
    (none)              bool large          whether the _c form was called
    (none)              struct form form    last; for the final status, info, request or stream

A pointer to one value or to a string is checked for NULL. Buffers, arrays, statuses that may be
ignored and optional callbacks are the body's to check.

A function without a body of its own takes that of its twin: mpi_x serves MPI_X_c and MPI_X_x, and
if it has a form, MPI_Ix, MPI_X_init and MPIX_X_enqueue too. mpi_any_toint and mpi_any_fromint serve
every kind of handle. The body of a function that returns no error code has that function's result
type, as have those of MPI_T (see tool/tool.h).

Outputs, under the current folder, each rewritten only if it changes:

    include/mpi.h         the public header
    include/mpi-ext.h     that of the functions in extensions.tsv; mpix_x is the body of MPIX_X
    src/mpi/bodies.h      the bodies' prototypes
    src/mpi/wrappers.h/c  plait_MPI_Send and so on, which libplait exports
    src/mpi/abi.c         PMPI_Send and the weak MPI_Send: all of libmpi_abi
"""

import argparse
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from signatures import Parameter, Signature, read_bodies, read_functions

HERE = Path(__file__).resolve().parent
BANNER = "/* Written by src/mpi/generate.py. */\n"

RENAMED = {
    "mpi_attr_delete": "mpi_comm_delete_attr",
    "mpi_attr_get": "mpi_comm_get_attr",
    "mpi_attr_put": "mpi_comm_set_attr",
    "mpi_keyval_create": "mpi_comm_create_keyval",
    "mpi_keyval_free": "mpi_comm_free_keyval",
}

# These may be called before MPI_Init and after MPI_Finalize, from any thread. The first kind needs
# no lock; the second takes it at every thread level, so its bodies must not wait or call back.
LOCK_FREE = re.compile(
    r"MPI_(Wtime|Wtick|Aint_\w+|Pcontrol|Initialized|Finalized|Get_(library_)?version"
    r"|Abi_get_version|Abort|Session_init|\w+_toint)|MPIX_Query_cuda_support"
)
ALWAYS_LOCKED = re.compile(
    r"MPI_(Info_\w+|Error_\w+|(Add|Remove)_error_\w+|Errhandler_free|Session_create_errhandler|Abi_\w+|\w+_fromint)"
)
STARTS_MPI = re.compile(r"MPI_Init(_thread)?")

# The record has one writer at a time, and any thread may make these calls at any thread level.
UNRECORDED = re.compile(
    f"{LOCK_FREE.pattern}|{ALWAYS_LOCKED.pattern}|MPI_(Query_thread|Is_thread_main)"
)
POLLS = re.compile(r"MPI_(Test(all|any|some)?|Im?probe|Parrived|Request_get_status\w*|Win_test)")
LOCAL_GROUPS = {"attr", "comm", "datatype", "deprecated", "error", "external", "group", "topo"}
PEER_TRAITS = {"source": "CALL_FROM", "dest": "CALL_TO", "root": "CALL_ROOT"}
PEER_TRAITS["target_rank"] = "CALL_TO"

# The path of a short message is inlined into these, if the compiler optimises at link time.
HOT = re.compile(
    r"MPI_(I?[Ss]end|I?[Rr]ecv|Wait|Waitall|Barrier|Bcast|Allreduce|Put|Get|Fetch_and_op|Win_flush)"
)

# Pointers that break the rule of their type, as "function.parameter".
MAY_BE_NULL = re.compile(
    r"MPI_Comm_(spawn\.command|(accept|connect)\.port_name)"  # only the root's counts
    r"|MPI_Session_get_nth_pset\.pset_name"
    r"|MPI_Init\w*\.arg[cv]|MPI_Info_get_string\.value"
)
NEVER_NULL = re.compile(
    r"MPI_Status_set_\w+\.status|MPI_(Attr_get|\w+_get_attr)\.attribute_val"
    r"|\w+\.(baseptr|buffer_addr|logical_true|logical_false|user_fn|\w+_errhandler_fn|datarep)"
)

LENT = {"win", "file", "session"}  # see comm_lend
HANDLES = {"comm", "datatype", "errhandler", "group", "info", "op", "request"} | LENT
LENT_ARGUMENTS = {"win_", "fh_"}


@dataclass
class Call:
    """A wrapper's steps. Checks yield a status, and the first that fails ends the call."""

    variables: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)


def has_form(body: Signature) -> bool:
    return any(parameter.type == "struct form" for parameter in body.parameters)


def find_body(function: Signature, bodies: dict[str, Signature]) -> tuple[Signature, str] | None:
    """The body that serves `function`, and in which form."""
    exact = re.sub(r"\w+_((to|from)int)$", r"mpi_any_\1", function.name.lower())
    name = re.sub(r"_[cx]$", "", RENAMED.get(exact, exact))
    for own in (exact, name):
        if own in bodies:
            return bodies[own], "FORM_BLOCKING"
    twins = {
        name.replace("_i", "_", 1): "FORM_NONBLOCKING",
        name.removesuffix("_init"): "FORM_PERSISTENT",
        re.sub(r"^mpix(\w+)_enqueue$", r"mpi\1", name): "FORM_ENQUEUED",
    }
    for twin, form in twins.items():
        if twin in bodies and has_form(bodies[twin]):
            return bodies[twin], form
    return None


def must_point(function: Signature, parameter: Parameter) -> bool:
    place = f"{function.name}.{parameter.name}"
    if NEVER_NULL.fullmatch(place):
        return True
    optional = re.fullmatch(r"(const )?void\*|MPI_Status\*|\w+_function(_c)?\*", parameter.type)
    return parameter.type.endswith("*") and not optional and not MAY_BE_NULL.fullmatch(place)


def canonical(c_type: str) -> str:
    """One spelling for the types that C takes as the same parameter."""
    c_type = re.sub(r"MPI_Aint|MPI_Offset|int64_t", "MPI_Count", c_type)
    c_type = re.sub(r"MPI_Comm_(copy|delete)_attr", lambda kind: f"MPI_{kind[1].title()}", c_type)
    c_type = re.sub(r"_cb_function$", "_cb_function*", c_type)
    return "int" if c_type == "const int" else c_type.replace("[]", "*", 1)


def convert(call: Call, given: Parameter, wanted: str) -> str:
    """Adds the steps that make `given` a `wanted`, and returns the argument."""
    name, local = given.name, given.name + "_"
    source, target = canonical(given.type), canonical(wanted)
    kind = source.removeprefix("MPI_").lower()
    if target in (source, "const " + source) or (source, target) == ("int", "MPI_Count"):
        return name
    if target == "const void*" and source.startswith("MPI_"):
        return name
    if kind in HANDLES and target.removeprefix("const ") == f"struct {kind}*":
        call.variables.append(f"struct {kind} *{local} = NULL;")
        call.checks.insert(
            0 if kind in LENT | {"comm"} else len(call.checks), f"mpi_find_{kind}({name}, &{local})"
        )
        return local
    if target == "struct integers" and source in ("const int*", "const MPI_Count*"):
        return f"(struct integers){{{name}, {str(source != 'const int*').lower()}}}"
    if (source, target) == ("int*", "MPI_Count*"):
        if name == "position":
            call.variables.append(f"MPI_Count {local} = {name} ? *{name} : 0;")
            call.results.append(f"status_ = mpi_narrow_position({local}, {name});")
        else:
            call.variables.append(f"MPI_Count {local} = 0;")
            call.results.append(f"*{name} = mpi_narrow({local});")
        return "&" + local
    raise ValueError(f"`{given}` cannot become `{wanted}`")


def convert_form(call: Call, form: str, rest: list[Parameter]) -> str:
    fields = [f".kind = {form}"]
    for given in rest:
        if given.type == "MPI_Info":
            convert(call, given, "struct info*")  # checked only: no request takes hints
        elif given.type in ("MPI_Request*", "MPI_Status*") or given.name == "stream":
            fields.append(f".{given.name} = {given.name}")
        else:
            raise ValueError(f"a form has no place for `{given}`")
    return f"(struct form){{{', '.join(fields)}}}"


def plan_call(function: Signature, body: Signature, form: str) -> Call:
    call = Call()
    rest = [given for given in function.parameters if given.type != "..."]
    for wanted in body.parameters:
        if wanted == Parameter("large", "bool"):
            call.arguments.append(str(function.name.endswith("_c")).lower())
        elif wanted.type == "struct form":
            call.arguments.append(convert_form(call, form, rest))
            rest = []
        elif rest:
            call.arguments.append(convert(call, rest.pop(0), wanted.type))
        else:
            raise ValueError(f"nothing is left for `{wanted}`")
    if rest:
        raise ValueError(f"nothing takes `{rest[0]}`")
    for given in function.parameters:
        if must_point(function, given):
            call.checks.append(f'mpi_check_pointer({given.name}, "{given.name}")')
    return call


def find_target(function: Signature) -> str:
    """The kind and handle of the argument that decides where an error goes."""
    if re.fullmatch(r"MPI_(File_(open|close|delete)|Register_datarep(_c)?)", function.name):
        return "HANDLE_FILE, MPI_FILE_NULL"
    for kind in ("Comm", "Win", "File", "Session", "Errhandler"):
        for given in function.parameters:
            if given.type == f"MPI_{kind}":
                return f"HANDLE_{kind.upper()}, {given.name}"
    return "HANDLE_COMM, MPI_COMM_NULL"


def write_record(function: Signature, call: Call) -> str:
    """The statement that notes a call, whose arguments have passed their checks."""
    types = {given.name: given.type for given in function.parameters}

    def first(names: list[str], *wanted: str) -> str | None:
        return next((name for name in names if types.get(name) in wanted), None)

    traits, fields = [], []
    comm = first(list(types), "MPI_Comm")
    if comm and f"{comm}_" in call.arguments:
        traits.append("CALL_ON_TEAM")
        fields.append(f".context = {comm}_->team.context")
        if function.origin == "coll" or "eighbor_all" in function.name:
            traits.append("CALL_NUMBERED")
            fields.append(f".tag = (int32_t)++{comm}_->collectives")
    elif lent := next((word for word in call.arguments if word in LENT_ARGUMENTS), None):
        traits.append("CALL_ON_TEAM")
        fields.append(f".context = comm_lent_to({lent})->team.context")
    if peer := first(list(PEER_TRAITS), "int"):
        traits.append(PEER_TRAITS[peer])
        fields.append(f".peer = {peer}")
        if tag := first(["tag", "recvtag"], "int"):
            traits.append("CALL_TAGGED")
            fields.append(f".tag = {tag}")
    count = first(["count", "recvcount", "sendcount"], "int", "MPI_Count")
    datatype = first(["datatype", (count or "").replace("count", "type")], "MPI_Datatype")
    if count and datatype:
        traits.append("CALL_COUNTED")
        fields += [f".count = {count}", f".type = (uint32_t)(uintptr_t){datatype}"]
    if POLLS.fullmatch(function.name):
        traits.append("CALL_POLLS")
    elif function.origin in LOCAL_GROUPS and "CALL_NUMBERED" not in traits:
        traits.append("CALL_LOCAL")
    fields.insert(0, f".traits = {' | '.join(traits) or 0}")
    return f'struct call *call_ = CALL_ENTER("{function.name}", {", ".join(fields)});'


def write_wrapper(function: Signature, body: Signature, form: str) -> str:
    call = plan_call(function, body, form)
    invoke = f"{body.name}({', '.join(call.arguments)})"
    if function.name.startswith("MPI_T_"):
        if function.name != "MPI_T_init_thread":
            invoke = f"tool_is_open() ? {invoke} : MPI_T_ERR_NOT_INITIALIZED"
        lock, unlock = ["tool_enter();"], ["tool_leave();"]
    elif LOCK_FREE.fullmatch(function.name):
        lock, unlock = [], []
    elif ALWAYS_LOCKED.fullmatch(function.name):
        lock, unlock = ["lock_acquire();"], ["lock_release();"]
    else:
        lock, unlock = ["runtime_lock();"], ["runtime_unlock();"]
        if not STARTS_MPI.fullmatch(function.name):
            call.checks.insert(0, "mpi_check_running()")

    if body.result != "enum status":
        lines = [*lock, f"{body.result} result_ = {invoke};", *unlock, "return result_;"]
    else:
        work = f"status_ = {invoke};"
        if form == "FORM_ENQUEUED":
            work = f"gpu_call_is_enqueued = true; {work} gpu_call_is_enqueued = false;"
        if not UNRECORDED.fullmatch(function.name):
            work = f"{{ {write_record(function, call)} {work} call_leave(call_); }}"
        first, *others = call.checks or ["OK"]
        steps = [*(f"status_ = {check};" for check in others), work, *call.results]
        fail = f'mpi_raise("{function.name}", {find_target(function)}, status_)'
        lines = [
            *call.variables,
            *lock,
            f"enum status status_ = {first};",
            *(f"if (likely(status_ == OK))\n        {step}" for step in steps),
            *unlock,
            f"return likely(status_ == OK) ? MPI_SUCCESS : {fail};",
        ]
    hot = "__attribute__((flatten)) " if HOT.fullmatch(function.name) else ""
    return define(hot + function.declare("plait_"), lines)


def write_entry(function: Signature) -> str:
    names = ", ".join(given.name for given in function.parameters if given.type != "...")
    entry = define("EXPORT " + function.declare("P"), [f"return plait_{function.name}({names});"])
    return f'{entry}EXPORT {function.declare()} __attribute__((weak, alias("P{function.name}")));\n'


def write_names(functions: list[Signature]) -> str:
    names = ["(none)", *sorted(function.name for function in functions)]
    rows = "".join(f'    "{name}",\n' for name in names)
    return (
        f"\nconst char tool_function_names[][FUNCTION_NAME_BYTES] = {{\n{rows}}};\n"
        f"const int tool_function_count = {len(names)};\n"
    )


def define(declaration: str, lines: list[str]) -> str:
    return f"\n{declaration}\n{{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def write_header(name: str, functions: list[Signature], facts: dict[str, str]) -> str:
    def declare(prefix: str) -> str:
        return "\n".join(function.declare(prefix) + ";" for function in functions)

    prototypes = f"{declare('')}\n\n/* The profiling interface */\n{declare('P')}"
    template = (HERE.parent.parent / f"include/{name}.in").read_text()
    return re.sub(
        r"@([A-Z]+)@", lambda word: (facts | {"FUNCTIONS": prototypes})[word[1]], template
    )


def generate(sources: list[Path], facts: dict[str, str]) -> dict[str, str]:
    bodies = {body.name: body for source in sources for body in read_bodies(source)}
    functions, wrappers, prototypes = [], [], set()
    table = read_functions(HERE / "functions.tsv") + read_functions(HERE / "extensions.tsv")
    for function in table:
        if not (found := find_body(function, bodies)):
            continue
        body, form = found
        try:
            wrappers.append(write_wrapper(function, body, form))
        except ValueError as error:
            sys.exit(f"{body.origin}: {body.name} cannot serve {function.declare()}: {error}")
        functions.append(function)
        prototypes.add(body.declare() + ";\n")

    exports = [f"EXPORT {function.declare('plait_')};\n" for function in functions]
    files = {
        "bodies.h": ['#pragma once\n#include "mpi/arguments.h"\n', *sorted(prototypes)],
        "wrappers.h": [
            '#pragma once\n#include <mpi-ext.h>\n#include "base/compiler.h"\n',
            *exports,
        ],
        "wrappers.c": [
            *(f'#include "mpi/{name}.h"\n' for name in ("wrappers", "bodies", "tool/tool")),
            *wrappers,
            write_names(functions),
        ],
        "abi.c": ['#include "mpi/wrappers.h"\n', *map(write_entry, functions)],
    }
    outputs = {f"src/mpi/{name}": BANNER + "".join(parts) for name, parts in files.items()}
    for header, prefix in ("mpi.h", "MPI_"), ("mpi-ext.h", "MPIX_"):
        declared = [function for function in functions if function.name.startswith(prefix)]
        outputs[f"include/{header}"] = write_header(header, declared, facts)
    return outputs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--plait-version", required=True)
    parser.add_argument("--cuda", action="store_true", help="the build has CUDA")
    parser.add_argument("sources", nargs="*", type=Path, help="the C files that hold bodies")
    args = parser.parse_args()
    facts = {"VERSION": args.plait_version, "CUDA": str(int(args.cuda))}
    for name, text in generate(args.sources, facts).items():
        path = Path(name)
        if not path.exists() or path.read_text() != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


if __name__ == "__main__":
    main()
