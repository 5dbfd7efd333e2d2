#include "record/backtrace.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include "base/clock.h"
#include "base/text.h"

/* A file's headers and build id lie within its first bytes. */
enum { IDENTITY_BYTES = KiB, LINES_MILLISECONDS = 4000 };

static const char ADDR2LINE[] = "/usr/bin/addr2line";

static char own_path[32]; /* of the program, also for our children */

/* Walking */

static struct link_map *find_object(uintptr_t address, const void **image)
{
#ifdef DLFO_STRUCT_HAS_EH_DBASE /* from glibc 2.35 on; this takes no lock */
    struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return NULL;
    *image = found.dlfo_map_start;
    return found.dlfo_link_map;
#else
    Dl_info found;
    struct link_map *object;
    if (!dladdr1((void *)address, &found, (void **)&object, RTLD_DL_LINKMAP))
        return NULL;
    *image = found.dli_fbase;
    return object;
#endif
}

static void add_frame(struct backtrace *trace, uintptr_t address)
{
    struct frame_place *frame = &trace->frames[trace->count++];
    frame->address = address;
    const struct link_map *object = find_object(address, &frame->image);
    if (!object)
        return;
    frame->path = *object->l_name ? object->l_name : own_path;
    frame->address -= object->l_addr;
}

struct walk {
    struct backtrace *trace;
    bool reached; /* the frame that the signal interrupted */
};

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *context)
{
    struct walk *walk = context;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    walk->reached |= interrupted;
    if (walk->reached && address)
        add_frame(walk->trace, address - !interrupted); /* the call, and not what follows it */
    return walk->trace->count < BACKTRACE_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static _Unwind_Reason_Code stop(struct _Unwind_Context *frame UNUSED, void *context UNUSED)
{
    return _URC_END_OF_STACK;
}

void backtrace_prepare(void)
{
    APPEND(own_path, "/proc/%d/exe", getpid());
    _Unwind_Backtrace(stop, NULL);
}

/* After a call through a NULL pointer there is no function to unwind, so this undoes the call. */
static void undo_null_call(struct backtrace *trace, mcontext_t *machine)
{
#if defined(__x86_64__)
    if (machine->gregs[REG_RIP] != 0)
        return;
    add_frame(trace, 0);
    machine->gregs[REG_RIP] = *(greg_t *)machine->gregs[REG_RSP] - 1;
    machine->gregs[REG_RSP] += sizeof(greg_t);
#else
    if (machine->pc != 0)
        return;
    add_frame(trace, 0);
    machine->pc = machine->regs[30] - 4;
#endif
}

void backtrace_walk(struct backtrace *trace, ucontext_t *interrupted)
{
    undo_null_call(trace, &interrupted->uc_mcontext);
    _Unwind_Backtrace(visit, &(struct walk){.trace = trace});
}

/* Functions, from the files' symbol tables: dladdr knows only exported names. */

static const char *function_at(const char *file, size_t bytes, uintptr_t address)
{
    const ElfW(Ehdr) *header = (const void *)file;
    if (header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)) > bytes)
        return "";
    const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM)
            continue;
        const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
                address - symbols[i].st_value < symbols[i].st_size)
                return file + sections[table->sh_link].sh_offset + symbols[i].st_name;
    }
    return "";
}

/* A file that was rebuilt since it was loaded would give wrong names, so it loses its image. */
static void find_function(struct frame_place *frame)
{
    const void *image = frame->image;
    frame->image = NULL;
    int descriptor = frame->path ? open(frame->path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0)
        return;
    off_t bytes = lseek(descriptor, 0, SEEK_END);
    char *file = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
        return;
    if (bytes >= IDENTITY_BYTES && memcmp(file, image, IDENTITY_BYTES) == 0) {
        frame->image = image;
        APPEND(frame->function, "%s", function_at(file, bytes, frame->address));
    }
    munmap(file, bytes);
}

void backtrace_find_functions(struct backtrace *trace)
{
    for (int i = 0; i < trace->count; i++)
        find_function(&trace->frames[i]);
}

/* Files and lines */

/* fork would copy the page tables of a large process, and run its handlers. */
static __attribute__((noinline)) pid_t spawn(const char *const arguments[], int output)
{
    static char *const NO_ENVIRONMENT[] = {NULL};
    /* NOLINTBEGIN(clang-analyzer-unix.Vfork): the child has descriptors of its own */
    pid_t child = vfork();
    if (child == 0) {
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        execve(arguments[0], (char *const *)arguments, NO_ENVIRONMENT);
        _exit(1);
    }
    /* NOLINTEND(clang-analyzer-unix.Vfork) */
    return child;
}

static void run(const char *const arguments[], int64_t deadline, char *output, size_t room)
{
    int ends[2];
    size_t used = 0;
    *output = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t child = spawn(arguments, ends[1]);
    close(ends[1]);
    struct pollfd readable = {.fd = ends[0], .events = POLLIN};
    for (ssize_t got; poll(&readable, 1, (int)MAX((deadline - clock_now()) / MILLISECOND, 0)) > 0 &&
                      (got = read(ends[0], output + used, room - 1 - used)) > 0;)
        used += got;
    output[used] = 0;
    close(ends[0]);
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
}

/* Takes "FUNCTION at FILE:LINE", perhaps with a remark. Without a line, the name is a guess. */
static void take_line(struct frame_place *frame, const char *line)
{
    const char *colon = strrchr(line, ':');
    if (!colon || colon[1] < '1' || colon[1] > '9' || !strstr(line, " at "))
        return;
    size_t length = colon + 1 + strspn(colon + 1, "0123456789") - line;
    if (strlen(frame->lines) + length + 1 < sizeof frame->lines)
        APPEND(frame->lines, "%.*s\n", (int)length, line);
}

/* addr2line answers "ADDRESS: PLACE" for each address, and then " (inlined by) PLACE". */
static void find_lines_in(struct backtrace *trace, const struct frame_place *first,
                          int64_t deadline)
{
    static const char INLINED[] = " (inlined by) ";
    static char output[32 * KiB];
    char addresses[BACKTRACE_FRAMES][20] = {0};
    struct frame_place *asked[BACKTRACE_FRAMES];
    const char *arguments[4 + BACKTRACE_FRAMES] = {ADDR2LINE, "-afipsCe", first->path};
    int count = 0, answered = 0;
    for (struct frame_place *frame = trace->frames; frame < trace->frames + trace->count; frame++) {
        if (frame->image != first->image)
            continue;
        APPEND(addresses[count], "%lx", frame->address);
        arguments[3 + count] = addresses[count];
        asked[count++] = frame;
    }
    run(arguments, deadline, output, sizeof output);
    for (char *line = output, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = 0;
        if (strncmp(line, "0x", 2) == 0 && strchr(line, ' ') && answered < count)
            take_line(asked[answered++], strchr(line, ' ') + 1);
        else if (strncmp(line, INLINED, strlen(INLINED)) == 0 && answered)
            take_line(asked[answered - 1], line + strlen(INLINED));
    }
}

/* From the outermost frame in, so that time runs out on libraries and not on the program. */
void backtrace_find_lines(struct backtrace *trace)
{
    int64_t deadline = clock_now() + (int64_t)LINES_MILLISECONDS * MILLISECOND;
    for (int i = trace->count - 1; i >= 0 && access(ADDR2LINE, X_OK) == 0; i--) {
        bool is_new = trace->frames[i].image != NULL;
        for (int outer = i + 1; outer < trace->count; outer++)
            is_new &= trace->frames[outer].image != trace->frames[i].image;
        if (is_new)
            find_lines_in(trace, &trace->frames[i], deadline);
    }
}

/* Writing */

static void write_frame(const struct frame_place *frame, char *text, size_t room)
{
    const char *line = *frame->lines ? frame->lines : *frame->function ? frame->function : "?";
    for (const char *end; (end = strchr(line, '\n')) && end[1]; line = end + 1)
        text_add(text, room, "%.*s\n       inlined in ", (int)(end - line), line);
    text_add(text, room, "%.*s (", (int)strcspn(line, "\n"), line);
    if (frame->path)
        text_add(text, room, "%s+",
                 frame->path == own_path ? program_invocation_short_name : basename(frame->path));
    text_add(text, room, "0x%lx)", frame->address);
}

void backtrace_write(const struct backtrace *trace, char *text, size_t room)
{
    for (int i = 0, next; i < trace->count; i = next) {
        const struct frame_place *frame = &trace->frames[i];
        for (next = i + 1; next < trace->count && trace->frames[next].path == frame->path &&
                           trace->frames[next].address == frame->address;)
            next++;
        text_add(text, room, "\n  #%d %s", i, i < 10 ? " " : "");
        write_frame(frame, text, room);
        if (next > i + 1)
            text_add(text, room, ", %d times", next - i);
    }
    if (trace->count == BACKTRACE_FRAMES)
        text_add(text, room, "\n  and so on");
}
