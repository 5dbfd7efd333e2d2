#!/usr/bin/env python3
"""Write the library with MPICH's ABI, from the table of functions and MPICH's constants.

MPI_Send of that library translates its arguments, calls libplait's plait_MPI_Send, and translates
back what that wrote. An argument's type and name decide its rule; "in" is toward Plait. A function
that needs more than the rules is written by hand with ENTRY, and one that Plait lacks is there to
say so, since a binary may import what it never calls.

Outputs, under the current folder:

    src/mpich/constants.h/c  constants.tsv, as MPICH_* and as the tables of values.h and handles.h
    src/mpich/entries.c      the functions
    src/mpich/fortran.def    the names of the Fortran bindings
"""

import argparse
import csv
import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "mpi"))

from signatures import Parameter, Signature, read_functions  # noqa: E402

BANNER = "/* Written by src/mpich/translate.py. */\n"

HANDLE = re.compile(
    r"MPI_(Comm|Datatype|Errhandler|File|Group|Info|Message|Op|Request|Session|Win)"
)
OWN_CONVERTERS = {"MPI_File": "file", "MPI_Message": "message"}

# The functions whose pointers to handles are inputs too.
UPDATES = re.compile(
    r"MPI_(\w+_(free|commit|close|finalize|disconnect)|Wait|Test|Start|Cancel|(M|Im)recv(_c)?)"
)

# The set in constants.tsv that an integer of this name belongs to.
SETS = {
    "rank": "source|dest|root|rank|target_rank|rank_source|rank_dest|ranks1|ranks2",
    "tag": "(send|recv)?tag",
    "error": "error(code|class)?|array_of_errcodes",
    "key": r"(\w+_)?keyval",
    "amode": "amode",
    "assertion": "assert",
    "binding": "bind",
    "combiner": "combiner",
    "comparison": "result",
    "darg": "array_of_dargs",
    "distribution": "array_of_distribs",
    "lock": "lock_type",
    "order": "order",
    "ordering": "ordering",
    "pvar_class": "var_class",
    "safety": "cb_safety",
    "scope": "scope",
    "split": "split_type",
    "threads": "required|provided",
    "topology": "status",
    "typeclass": "typeclass",
    "verbosity": "verbosity",
    "whence": "whence",
}
MASKS = {"amode", "assertion"}
OWN_FUNCTIONS = {"rank", "tag", "error"}  # in values.h
INTEGER = re.compile(r"(const )?(int|MPI_T_cb_safety|MPI_T_source_order)(\*|\[\])?")
PLAIN_INTEGERS = {"MPI_Abort.errorcode"}
BUFFERS = {"buf", "buffer", "sendbuf", "recvbuf", "inbuf", "inoutbuf"}

# How many elements an array has: an expression, or a function of arrays.h that finds out.
LENGTHS = {
    r".*eighbor_alltoallw.*\.sendtypes": "mpich_count_neighbors(comm, true, &@)",
    r".*eighbor_alltoallw.*\.recvtypes": "mpich_count_neighbors(comm, false, &@)",
    r".*lltoallw.*\.sendtypes": "mpich_count_peers(comm, sendbuf, &@)",
    r".*lltoallw.*\.recvtypes": "mpich_count_peers(comm, NULL, &@)",
    r"MPI_Comm_spawn_multiple\.array_of_info": "mpich_count_at_root(comm, root, count, &@)",
    r"MPI_Comm_spawn\.array_of_errcodes": "mpich_count_spawned(comm, root, 1, &maxprocs, &@)",
    r".*\.array_of_errcodes": "mpich_count_spawned(comm, root, count, array_of_maxprocs, &@)",
    r".*some\.array_of_\w+": "incount",
    r".*\.array_of_(requests|statuses)": "count",
    r".*\.array_of_(dargs|distribs)": "ndims",
    r".*\.ranks[12]": "n",
    r"MPI_T_event_get_info\.array_of_datatypes": "mpich_count_given(num_elements, &@)",
}

# Arguments with rules of their own: a step before the call, and what is passed for "@".
BOUND = "mpich_bound_object(bind_, @, &(void *){0})"
DATAREP = "mpich_datarep_new(read_conversion_fn, write_conversion_fn, dtype_file_extent_fn, @)"
SPECIAL = {
    r"MPI_File_set_view\.disp": ("", "mpich_displacement_in(@)"),
    r"MPI_Register_datarep(_c)?\.extra_state": ("", DATAREP),
    r".*\.dtype_file_extent_fn": ("", "@ ? mpich_datarep_extent : NULL"),
    r".*datarep\.read_conversion_fn": ("", "@ ? mpich_datarep_read : NULL"),
    r".*datarep\.write_conversion_fn": ("", "@ ? mpich_datarep_write : NULL"),
    r".*datarep_c\.read_conversion_fn": ("", "@ ? mpich_datarep_read_c : NULL"),
    r".*datarep_c\.write_conversion_fn": ("", "@ ? mpich_datarep_write_c : NULL"),
    r"MPI_T_cvar_.*\.obj_handle": (f"BINDING(cvar, {'NULL, ' * 7}&bind_, NULL);", BOUND),
    r"MPI_T_pvar_.*\.obj_handle": (f"BINDING(pvar, {'NULL, ' * 8}&bind_{', NULL' * 3});", BOUND),
    r"MPI_T_event_.*\.obj_handle": (f"BINDING(event, {'NULL, ' * 10}&bind_);", BOUND),
}

# Outputs whose meaning depends on the call: a step for after its success.
AMENDMENTS = {
    r"MPI_(Attr_get|Comm_get_attr|Win_get_attr)": "mpich_attribute_out({1}, {2}, *{3});",
    r"MPI_(Buffer_detach|\w+_detach_buffer)(_c)?": "mpich_buffer_out(buffer_addr);",
}


@dataclass
class Call:
    """An entry's steps. Those in `counts` can end it, and so come before any that takes memory."""

    counts: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def their_type(c_type: str) -> str:
    def rename(word: re.Match[str]) -> str:
        if word[0] == "MPI_Status":
            return "struct mpich_status"
        return "int" if HANDLE.fullmatch(word[0]) and word[0] != "MPI_File" else word[0]

    return re.sub(r"MPI_\w+", rename, c_type)


def set_of(function: Signature, given: Parameter) -> str | None:
    if not INTEGER.fullmatch(given.type) or f"{function.name}.{given.name}" in PLAIN_INTEGERS:
        return None
    return next((name for name, names in SETS.items() if re.fullmatch(names, given.name)), None)


def translate(name: str, direction: str, value: str) -> str:
    if name in OWN_FUNCTIONS:
        return f"mpich_{name}_{direction}({value})"
    return f"mpich_{'mask' if name in MASKS else 'value'}_{direction}(&mpich_{name}_set, {value})"


def length_of(call: Call, function: Signature, given: Parameter) -> str:
    place, variable = f"{function.name}.{given.name}", f"{given.name}_length"
    length = next((text for key, text in LENGTHS.items() if re.fullmatch(key, place)), None)
    if not length:
        raise ValueError(f"the length of `{given}` is not known")
    if "@" not in length:
        return length
    call.counts += [
        f"int {variable} = 0, {variable}_code = {length.replace('@', variable)};",
        f"if ({variable}_code != MPI_SUCCESS) return mpich_error_out({variable}_code);",
    ]
    return variable


def pass_array(call: Call, function: Signature, given: Parameter, element: str) -> str:
    """`element` names the function of arrays.h that makes our array."""
    name, length = given.name, length_of(call, function, given)
    call.before += [
        f"struct mpich_room {name}_room;",
        f"void *{name}_ = mpich_{element}(&{name}_room, {name}, {length}"
        + (f", &mpich_{set_of(function, given)}_set);" if element == "values_in" else ");"),
    ]
    if not given.type.startswith("const"):
        back = "requests" if given.type == "MPI_Request[]" else element.removesuffix("_blank")
        call.after.append(f"mpich_{back}_out({name}, {name}_, {length});")
    call.after.append(f"mpich_room_free(&{name}_room);")
    return f"{name}_"


def pass_handle(call: Call, function: Signature, given: Parameter, handle: str) -> str:
    name, kind = given.name, OWN_CONVERTERS.get(handle, "handle")
    if given.type.endswith("[]"):
        element = "handles_blank" if given.type == "MPI_Datatype[]" else "handles_in"
        return pass_array(call, function, given, element)
    if not given.type.endswith("*"):
        return f"mpich_{kind}_in({name})"
    only_written = "recv" in function.name and kind != "message"  # MPI_Imrecv's request
    is_input = UPDATES.fullmatch(function.name) and not only_written
    start = f"{name} ? mpich_{kind}_in(*{name}) : NULL" if is_input else "NULL"
    call.before.append(f"{handle} {name}_was = {start}, {name}_ = {name}_was;")
    call.after.append(f"if ({name} && {name}_ != {name}_was) *{name} = mpich_{kind}_out({name}_);")
    return f"{name} ? &{name}_ : NULL"


def pass_status(call: Call, function: Signature, given: Parameter) -> str:
    name = given.name
    if name == "array_of_statuses":
        return pass_array(call, function, given, "statuses_blank")
    call.before.append(f"MPI_Status {name}_room;")
    if given.type.startswith("const"):
        return f"mpich_status_in(&{name}_room, {name})"
    call.before.append(f"MPI_Status *{name}_ = mpich_status_blank(&{name}_room, {name});")
    call.after.append(f"if ({name}_) mpich_status_out({name}, {name}_);")
    return f"{name}_"


def pass_integer(call: Call, function: Signature, given: Parameter, values: str) -> str:
    name = given.name
    if given.type == "const int[]":
        return pass_array(call, function, given, "values_in")
    if given.type == "int[]":
        length, result = length_of(call, function, given), translate(values, "out", f"{name}[i]")
        written = "code_ != MPI_SUCCESS" if values == "error" else "code_ == MPI_SUCCESS"
        call.after.append(
            f"for (int i = 0; {written} && {name} && i < {length}; i++) {name}[i] = {result};"
        )
        return name
    if not given.type.endswith("*"):
        return translate(values, "in", name)
    start = f"{name} ? {translate(values, 'in', '*' + name)} : 0" if "free" in function.name else 0
    call.before.append(f"{given.type[:-1]} {name}_ = {start};")
    result = translate(values, "out", f"{name}_")
    call.after.append(f"if (code_ == MPI_SUCCESS && {name}) *{name} = {result};")
    return f"{name} ? &{name}_ : NULL"


def pass_argument(call: Call, function: Signature, given: Parameter) -> str:
    for place, (step, argument) in SPECIAL.items():
        if re.fullmatch(place, f"{function.name}.{given.name}"):
            call.before += [step] if step else []
            return argument.replace("@", given.name)
    base = given.type.removeprefix("const ").rstrip("*[]")
    if HANDLE.fullmatch(base):
        return pass_handle(call, function, given, base)
    if base == "MPI_Status":
        return pass_status(call, function, given)
    if values := set_of(function, given):
        return pass_integer(call, function, given, values)
    if base == "void" and given.name in BUFFERS and not function.name.startswith("MPI_T_"):
        return f"mpich_buffer_in({given.name})"
    if (given.type, given.name) == ("char*", "port_name"):
        call.before.append("char port_[MPI_MAX_PORT_NAME];")
        give = f'mpich_port_out("{function.name}", port_name, port_)'
        call.after.append(f"if (code_ == MPI_SUCCESS) code_ = {give};")
        return "port_name ? port_ : NULL"
    return given.name


def define(name: str, result: str, parameters: list[Parameter], lines: list[str]) -> str:
    declared = "".join(f", {replace(given, type=their_type(given.type))}" for given in parameters)
    body = "".join(f"    {line}\n" for line in lines)
    return f"\nENTRY({their_type(result)}, {name}{declared or ', void'})\n{{\n{body}}}\n"


def write_entry(function: Signature) -> str:
    parameters = [given for given in function.parameters if given.type != "..."]
    call = Call()
    call.arguments = [pass_argument(call, function, given) for given in parameters]
    invoke = f"plait_{function.name}({', '.join(call.arguments)})"
    for names, step in AMENDMENTS.items():
        if re.fullmatch(names, function.name):
            amendment = step.format(*(given.name for given in parameters))
            call.after.append(f"if (code_ == MPI_SUCCESS) {amendment}")
    if function.result != "int" or function.name == "MPIX_Query_cuda_support":
        lines = [f"return {invoke};"]
    else:
        work = [f"int code_ = {invoke};", *call.after, "return mpich_error_out(code_);"]
        lines = [*call.counts, *call.before, *work]
    return define(function.name, function.result, list(function.parameters), lines)


def write_conversions(function: Signature) -> str:
    """MPI_X_toint and its like, and their older names. Only a file's handle is no integer yet."""
    (given,) = function.parameters
    value = given.name
    if function.name == "MPI_File_toint":
        value = f"mpich_file_to_integer({value})"
    elif function.name == "MPI_File_fromint":
        value = f"mpich_file_from_integer({value})"
    older = function.name.replace("toint", "c2f").replace("fromint", "f2c")
    lines = [f"return {value};"]
    return "".join(define(name, function.result, [given], lines) for name in (function.name, older))


def write_entries(table: list[Signature], present: set[str], by_hand: set[str]) -> str:
    parts = ['#include "mpich/entry.h"\n']
    for function in table:
        if function.name in by_hand:
            continue
        if function.name.endswith(("_toint", "_fromint")):
            parts.append(write_conversions(function))
        elif function.name in present:
            try:
                parts.append(write_entry(function))
            except ValueError as error:
                sys.exit(f"{function.name} has no rule for MPICH's ABI: {error}")
        else:
            parts.append(f"\nMISSING({function.name})\n")
    return "".join(parts)


def write_constants() -> tuple[str, str]:
    rows = list(csv.DictReader((HERE / "constants.tsv").read_text().splitlines(), delimiter="\t"))
    headers = "".join(path.read_text() for path in (HERE.parent.parent / "include").glob("*.h.in"))
    ours = dict(re.findall(r"#define (\w+) \(\(\w+\)(0x\w+)\)", headers))
    names, sets = [], dict[str, list[str]]()
    into, back = dict[str, str](), []
    for row in rows:
        name, theirs = row["name"], re.sub(r"^MPIX?", "MPICH", row["name"])
        names.append(f"    {theirs} = (int){row['value']},\n")
        if row["set"] == "handle":
            into.setdefault(row["value"], f"[MPICH_SLOT({theirs})] = {{{theirs}, {ours[name]}}}")
            back.append(f"[{ours[name]}] = {theirs}")
        elif row["set"] != "other":
            sets.setdefault(row["set"], []).append(f"{{{theirs}, {name}}}")

    def table(declaration: str, entries: list[str]) -> str:
        return f"\n{declaration} = {{\n" + "".join(f"    {entry},\n" for entry in entries) + "};\n"

    header = [f'#pragma once\n#include "base/compiler.h"\n\nenum {{\n{"".join(names)}}};\n\n']
    source = [
        '#include "mpich/handles.h"\n#include "mpich/values.h"\n',
        table("const struct mpich_pair mpich_predefined_in[MPICH_SLOTS]", list(into.values())),
        table("const int mpich_predefined_out[HANDLE_PREDEFINED]", back),
    ]
    for name, pairs in sets.items():
        header.append(f"extern INTERNAL const struct mpich_set mpich_{name}_set;\n")
        source.append(table(f"static const struct mpich_pair {name}[]", pairs))
        source.append(f"const struct mpich_set mpich_{name}_set = {{{name}, {len(pairs)}}};\n")
    return "".join(header), "".join(source)


def write_fortran_names(names: set[str]) -> str:
    plain = {name.lower() for name in names if not name.endswith("_c")}
    return "".join(f"FORTRAN({name})\n" for name in sorted(plain))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("wrappers", type=Path, help="wrappers.h, which says what libplait has")
    parser.add_argument("sources", nargs="*", type=Path, help="the C files with entries by hand")
    args = parser.parse_args()
    present = set(re.findall(r"plait_(\w+)\(", args.wrappers.read_text()))
    code = "".join(source.read_text() for source in args.sources)
    by_hand = set(re.findall(r"^ENTRY\(\w+, (\w+)", code, re.MULTILINE))
    table = read_functions(HERE.parent / "mpi/functions.tsv") + [
        extension  # MPICH has stream-ordered calls of the same names, with other arguments
        for extension in read_functions(HERE.parent / "mpi/extensions.tsv")
        if "_enqueue" not in extension.name
    ]
    header, source = write_constants()
    outputs = {
        "constants.h": header,
        "constants.c": source,
        "entries.c": write_entries(table, present, by_hand),
        "fortran.def": write_fortran_names({function.name for function in table} | by_hand),
    }
    for name, text in outputs.items():
        path = Path("src/mpich") / name
        if not path.exists() or path.read_text() != BANNER + text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(BANNER + text)


if __name__ == "__main__":
    main()
