/* mpicc and mpicxx: run the compiler with the flags that find this installation of Plait. */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "config.h"
#include "launcher/words.h"

enum { CANNOT_RUN = 126, NOT_FOUND = 127 }; /* as the shell reports them */

static const char BLANKS[] = " \t";

/* The parts of a command line, in order, and the bare names that build systems ask for. */
enum part {
    COMPILER = 1 << 0,
    COMPILE_FLAGS = 1 << 1,
    ARGUMENTS = 1 << 2,
    LINK_FLAGS = 1 << 3,
    INCLUDE_FOLDER = 1 << 4,
    LIBRARY_FOLDER = 1 << 5,
    LIBRARY_NAME = 1 << 6,
    RELEASE = 1 << 7,
    HELP = 1 << 8,
    COMPILE = COMPILER | COMPILE_FLAGS | ARGUMENTS,
    EVERYTHING = COMPILE | LINK_FLAGS,
};

/* MPICH's spellings and Open MPI's, each with one dash or two. A row without help is another name
 * for the one before it. */
static const struct query {
    const char *name;
    unsigned parts;
    const char *help;
} queries[] = {
    {"-show", EVERYTHING, "the whole command"},
    {"-showme", EVERYTHING, NULL},
    {"-link_info", EVERYTHING, NULL},
    {"-link-info", EVERYTHING, NULL},
    {"-compile_info", COMPILE, "the command without its link flags"},
    {"-compile-info", COMPILE, NULL},
    {"-showme:command", COMPILER, "the compiler"},
    {"-showme:compile", COMPILE_FLAGS, "the flags that compile"},
    {"-show-compile-info", COMPILE_FLAGS, NULL},
    {"-showme:link", LINK_FLAGS, "the flags that link"},
    {"-show-link-info", LINK_FLAGS, NULL},
    {"-showme:incdirs", INCLUDE_FOLDER, "the folder of mpi.h"},
    {"-showme:libdirs", LIBRARY_FOLDER, "the folder of the library"},
    {"-showme:libs", LIBRARY_NAME, "the library's name"},
    {"-showme:version", RELEASE, "Plait's version"},
    {"-showme:help", HELP, "this help"},
};

static const char usage[] =
    "usage: mpicc [QUERY] [COMPILER-ARGUMENT]...\n"
    "       mpicxx [QUERY] [COMPILER-ARGUMENT]...\n"
    "\n"
    "Runs the compiler that built Plait, with the flags that find this installation. PLAIT_CC and\n"
    "PLAIT_CXX choose another, such as `clang` or `ccache gcc`. Programs get a RUNPATH, so\n"
    "LD_LIBRARY_PATH can still select another library of the standard ABI.\n"
    "\n"
    "A query takes one dash or two. It runs nothing, and prints:\n";

static bool among(const char *word, const char *const *list)
{
    while (*list && strcmp(word, *list) != 0)
        list++;
    return *list != NULL;
}

static const struct query *find_query(const char *word)
{
    word += !strncmp(word, "--", 2);
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        if (!strcmp(word, queries[i].name))
            return &queries[i];
    return NULL;
}

/* A library on the command line would turn `cc -v` into a link, and makes clang warn with -c. */
static bool links(char **arguments, bool showing)
{
    static const char *const stops[] = {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only", NULL};
    static const char *const questions[] = {"-v", "--version", "--help", "-###", NULL};
    bool has_work = showing;
    for (; *arguments; arguments++) {
        if (among(*arguments, stops))
            return false;
        has_work |= !among(*arguments, questions);
    }
    return has_work;
}

/* Found from this program's own file, so that an installation can be moved. */
static char *installed_folder(const char *from_here)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        die("cannot find where this program is installed: /proc/self/exe: %s", strerror(errno));
    char *path = text_format("%.*s/%s", (int)(strrchr(self, '/') - self), self, from_here);
    char *folder = realpath(path, NULL);
    if (!folder)
        die("%s: %s. Run an installed copy of this program, with its bin, include and lib folders "
            "kept together.",
            path, strerror(errno));
    free(path);
    free(self);
    return folder;
}

static void add_compiler(struct words *command, bool cxx)
{
    const char *chosen = getenv(cxx ? "PLAIT_CXX" : "PLAIT_CC");
    if (chosen && *chosen == '/' && access(chosen, X_OK) == 0)
        words_add(command, chosen); /* a path, though it may hold blanks */
    else if (chosen)
        words_split(command, chosen, BLANKS);
    if (!command->count)
        words_split(command, cxx ? BUILD_CXX : BUILD_CC, BLANKS);
}

static void add_link_flags(struct words *command, const char *libraries)
{
    words_take(command, text_format("-L%s", libraries));
    if (strchr(libraries, ',')) { /* -Wl would split it */
        words_split(command, "-Xlinker -rpath -Xlinker", BLANKS);
        words_add(command, libraries);
    } else {
        words_take(command, text_format("-Wl,-rpath,%s", libraries));
    }
    /* RUNPATH, unlike RPATH, lets LD_LIBRARY_PATH choose another library of the same ABI. */
    words_split(command, "-Wl,--enable-new-dtags -lmpi_abi", BLANKS);
}

static void compose(struct words *command, unsigned parts, bool cxx, char **arguments)
{
    char *headers = installed_folder(TO_INCLUDE), *libraries = installed_folder(TO_LIB);
    if (parts & COMPILER)
        add_compiler(command, cxx);
    if (parts & (COMPILE_FLAGS | LINK_FLAGS))
        words_split(command, BUILD_SANITIZE, BLANKS);
    if (parts & COMPILE_FLAGS)
        words_take(command, text_format("-I%s", headers));
    for (; parts & ARGUMENTS && *arguments; arguments++)
        if (!find_query(*arguments))
            words_add(command, *arguments);
    if (parts & LINK_FLAGS)
        add_link_flags(command, libraries);
    if (parts & (INCLUDE_FOLDER | LIBRARY_FOLDER))
        words_add(command, parts & INCLUDE_FOLDER ? headers : libraries);
    if (parts & LIBRARY_NAME)
        words_split(command, "mpi_abi", BLANKS);
    if (parts & RELEASE)
        words_split(command, PACKAGE_STRING, BLANKS);
    free(headers);
    free(libraries);
}

/* Quoted for the shell, and with -I and -L outside the quotes, where CMake looks for them. */
static void print_word(const char *word)
{
    if (*word && !strpbrk(word, " \t\n\"'\\$`&|;<>()*?[]{}#~")) {
        fputs(word, stdout);
        return;
    }
    if (!strncmp(word, "-I", 2) || !strncmp(word, "-L", 2)) {
        printf("%.2s", word);
        word += 2;
    }
    putchar('"');
    for (; *word; word++)
        printf("%s%c", strchr("\"\\$`", *word) ? "\\" : "", *word);
    putchar('"');
}

static int print_help(void)
{
    enum { COLUMN = 44 };
    fputs(usage, stdout);
    for (size_t i = 0; i < COUNT_OF(queries);) {
        const char *help = queries[i].help;
        int used = printf("  %s", queries[i].name);
        while (++i < COUNT_OF(queries) && !queries[i].help)
            used += printf(", %s", queries[i].name);
        printf("%*s%s\n", COLUMN - used, "", help);
    }
    return fflush(stdout) != 0;
}

int main(int argc, char **argv)
{
    static struct words command;
    const char *name = program_invocation_short_name;
    bool cxx = strstr(name, "xx") || strstr(name, "++");
    const struct query *query = NULL;
    for (int i = 1; i < argc && !query; i++)
        query = find_query(argv[i]);

    unsigned parts = query ? query->parts : EVERYTHING;
    if (parts == HELP)
        return print_help();
    if (parts == EVERYTHING && !links(argv + 1, query != NULL))
        parts = COMPILE;
    compose(&command, parts, cxx, argv + 1);

    if (query) {
        for (int i = 0; i < command.count; i++) {
            print_word(command.at[i]);
            putchar(i + 1 < command.count ? ' ' : '\n');
        }
        return fflush(stdout) != 0;
    }
    execvp(command.at[0], command.at);
    int cause = errno;
    fprintf(stderr, "%s: cannot run the compiler %s: %s. Set %s to the one to use.\n", name,
            command.at[0], strerror(cause), cxx ? "PLAIT_CXX" : "PLAIT_CC");
    return cause == ENOENT ? NOT_FOUND : CANNOT_RUN;
}
