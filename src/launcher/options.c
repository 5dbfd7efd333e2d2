#include "launcher/options.h"

#include <limits.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "topo/binding.h"

enum { DEFAULT_LAUNCH_TIMEOUT = 60, DEFAULT_GRACE = 2 };

/* With a beat to notice and a moment to kill, a lost host ends a job within 10 seconds. */
enum { DEFAULT_HOST_TIMEOUT = 7 };

enum action {
    RANKS,
    SETTING,
    FOLDER,
    BINDING,
    ABI,
    HOSTS,
    HOST_FILE,
    PER_HOST,
    MAPPING,
    AGENT,
    FANOUT,
    LAUNCH_TIMEOUT,
    HOST_TIMEOUT,
    BTL,
    REQUIRED_BTL,
    PROFILE,
    TRACE,
    TIMEOUT,
    GRACE,
    WITH_FT,
    TAG,
    REPORT,
    DRY_RUN,
    HELP,
    VERSION,
    SETTING_PAIR,
    JOB_SETTING_PAIR,
    COMPONENT,
    BY_HOST,
    ALWAYS_SO,
    MEANINGLESS,
};

/* Each name takes one dash or two. A row without help is for other launchers' command lines. */
static const struct option {
    const char *names;
    enum action action;
    int value_count;
    const char *shown, *help;
} OPTIONS[] = {
    {"n np c", RANKS, 1, "-n, -np N", "start N ranks (default: one for each core or slot)"},
    {"x", SETTING, 1, "-x NAME[=VALUE]", "set a variable; ranks inherit all of mpirun's"},
    {"wdir wd", FOLDER, 1, "-wdir FOLDER", "start in this folder"},
    {"bind-to", BINDING, 1, "--bind-to UNIT",
     "share (default), none, hwthread, core, l3cache, numa or package"},
    {"abi", ABI, 1, "--abi NAME", "mpich for a binary of MPICH or Intel MPI; standard; none"},
    {"host hosts H", HOSTS, 1, "-H, --host A:4,B:4", "hosts, each with its slots"},
    {"hostfile machinefile f default-hostfile", HOST_FILE, 1, "--hostfile FILE",
     "the same, from a file"},
    {"ppn N npernode perhost", PER_HOST, 1, "-ppn, -N N", "N ranks on each host"},
    {"map-by", MAPPING, 1, "--map-by HOW",
     "slot (fill each host), node (deal out), gpu (bind near it), ppr:N:node"},
    {"launch-agent launcher-exec bootstrap-exec", AGENT, 1, "--launch-agent CMD",
     "reach hosts with CMD instead of ssh or srun"},
    {"fanout", FANOUT, 1, "--fanout N", "how many daemons each daemon starts (default 16)"},
    {"launch-timeout", LAUNCH_TIMEOUT, 1, "--launch-timeout S",
     "seconds for a host to answer (default 60)"},
    {"host-timeout", HOST_TIMEOUT, 1, "--host-timeout S",
     "seconds of silence after which a host is lost (default 7)"},
    {"btl", BTL, 1, "--btl LIST", "allow only these transports, such as shm or ofi:tcp"},
    {"require-btl", REQUIRED_BTL, 1, "--require-btl NAME",
     "end the job unless the network is this, such as ofi:verbs"},
    {"profile", PROFILE, 0, "--profile", "print where the time went, and whom ranks waited for"},
    {"trace", TRACE, 1, "--trace FILE", "write a timeline that Perfetto opens"},
    {"timeout", TIMEOUT, 1, "--timeout S", "end the job after S seconds, with status 124"},
    {"grace", GRACE, 1, "--grace S", "seconds from a forwarded signal to SIGKILL (default 2)"},
    {"with-ft disable-auto-cleanup", WITH_FT, 0, "--with-ft",
     "let the job go on when a rank or a host is lost"},
    {"tag-output l prepend-rank", TAG, 0, "--tag-output", "start each line of output with [RANK]"},
    {"report-bindings", REPORT, 0, "--report-bindings", "print each rank's CPUs"},
    {"dry-run", DRY_RUN, 0, "--dry-run", "print where ranks would run, and start nothing"},
    {"help h", HELP, 0, "-h, --help", "print this"},
    {"version V", VERSION, 0, "--version", "print the version"},

    {"env", SETTING_PAIR, .value_count = 2},
    {"genv", JOB_SETTING_PAIR, .value_count = 2},
    {"mca gmca omca prtemca pmixmca", COMPONENT, .value_count = 2},
    {"bynode rr", BY_HOST, .value_count = 0},
    {"allow-run-as-root oversubscribe genvall envall byslot bycore", ALWAYS_SO, .value_count = 0},
    {"genvlist envlist", ALWAYS_SO, .value_count = 1},
    {"use-hwthread-cpus nooversubscribe q quiet v verbose display-map display-allocation "
     "enable-x disable-x print-all-exitcodes",
     MEANINGLESS, .value_count = 0},
    {"prefix rank-by launcher bootstrap rmk iface", MEANINGLESS, .value_count = 1},
};

const char *first_variable(const char *const names[])
{
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value)
            return value;
    }
    return NULL;
}

/* Whether the first `length` characters of `word` are one of the words in `list`. */
static bool listed(const char *list, const char *word, size_t length)
{
    for (size_t size; (size = strcspn(list, " ")); list += size + (list[size] == ' '))
        if (size == length && strncmp(list, word, length) == 0)
            return true;
    return false;
}

static enum status read_count(const char *text, int most, int *count)
{
    if (!parse_count(text, 1, most, count))
        return fail(ERR_ARG, "\"%s\" is not a whole number from 1 to %d", text, most);
    return OK;
}

static enum status read_seconds(const char *text, double *seconds)
{
    char *end;
    *seconds = strtod(text, &end);
    if (end == text || *end || !(*seconds >= 0 && *seconds <= INT_MAX))
        return fail(ERR_ARG, "\"%s\" is not a number of seconds", text);
    return OK;
}

static enum status read_binding(const char *text, int *binding)
{
    static const char *const NAMES[BINDINGS] = {
        [BIND_NONE] = "none",
        [BIND_SHARE] = "share",
        [BIND_THREAD] = "hwthread",
        [BIND_CORE] = "core",
        [BIND_L3] = "l3cache",
        [BIND_NUMA] = "numa",
        [BIND_PACKAGE] = "package socket",
    };
    size_t length = strcspn(text, ":");
    bool plain = !text[length] || strcmp(text + length, ":overload-allowed") == 0;
    for (*binding = 0; *binding < BINDINGS; ++*binding)
        if (plain && listed(NAMES[*binding], text, length))
            return OK;
    return fail(ERR_ARG, "\"%s\" is not share, none, hwthread, core, l3cache, numa or package",
                text);
}

static enum status read_abi(const char *text, enum abi *abi)
{
    static const char *const NAMES[ABIS] = {
        [ABI_STANDARD] = "standard", [ABI_MPICH] = "mpich", [ABI_NONE] = "none"};
    for (*abi = ABI_STANDARD; *abi < ABIS; ++*abi)
        if (strcmp(NAMES[*abi], text) == 0)
            return OK;
    return fail(ERR_ARG, "\"%s\" is not mpich, standard or none", text);
}

/* Open MPI's [ppr:N:]UNIT[:MODIFIER]... Within a host ranks are always spread evenly, which is what
 * the smaller units and PE=N are used for. */
static enum status read_mapping(struct options *options, const char *text)
{
    struct words parts = {0};
    words_split(&parts, text, ":");
    bool counted = parts.count >= 3 && strcmp(parts.at[0], "ppr") == 0;
    const char *unit = parts.count ? parts.at[counted ? 2 : 0] : "";
    bool host = strcmp(unit, "node") == 0;
    enum status status = OK;
    if (counted && host)
        status = read_count(parts.at[1], MOST_RANKS_ON_A_HOST, &options->ranks_per_host);
    else if (!counted && strcmp(unit, "gpu") == 0)
        options->map_by_gpu = true;
    else if (!counted &&
             listed("node slot core hwthread l3cache numa socket package", unit, strlen(unit)))
        options->map_by_host = host;
    else
        status = fail(ERR_ARG, "\"%s\" is not slot, node, gpu or ppr:N:node", text);
    for (int i = counted ? 3 : 1; i < parts.count; i++)
        if (strcasecmp(parts.at[i], "oversubscribe") != 0)
            words_take(&options->ignored, text_format("--map-by :%s", parts.at[i]));
    words_free(&parts);
    return status;
}

/* Takes "NAME=value"; "NAME" and `value`; or "NAME" alone, which ranks inherit anyway. */
static enum status add_setting(struct words *settings, const char *name, const char *value)
{
    if (!*name || *name == '=')
        return fail(ERR_ARG, "\"%s\" names no variable", name);
    if (strchr(name, '='))
        words_set(settings, text_clone(name));
    else if (value)
        words_set(settings, text_format("%s=%s", name, value));
    else if (!getenv(name))
        log_warn("-x %s: that variable is not set", name);
    return OK;
}

static enum status set_component(struct options *options, struct request *request,
                                 const char *const values[2])
{
    if (listed("plm_rsh_agent orte_rsh_agent plm_ssh_agent", values[0], strlen(values[0])))
        options->agent = values[1];
    else if (listed("plm_rsh_args plm_ssh_args", values[0], strlen(values[0])))
        options->agent_arguments = values[1];
    else if (strcmp(values[0], "orte_default_hostfile") == 0)
        return hostlist_read(&request->hosts, values[1]);
    else
        words_take(&options->ignored, text_format("--mca %s %s", values[0], values[1]));
    return OK;
}

static enum status apply(struct options *options, enum action action, const char *written,
                         const char *const values[2])
{
    struct request *request = &options->requests[options->request_count - 1];
    const char *value = values[0];
    switch (action) {
    case RANKS:
        return read_count(value, MOST_RANKS, &request->ranks);
    case SETTING:
        return add_setting(&request->settings, value, NULL);
    case SETTING_PAIR:
        return add_setting(&request->settings, value, values[1]);
    case JOB_SETTING_PAIR:
        return add_setting(&options->settings, value, values[1]);
    case BTL:
        return add_setting(&options->settings, "PLAIT_BTL", value);
    case REQUIRED_BTL:
        return add_setting(&options->settings, "PLAIT_REQUIRE_BTL", value);
    case PROFILE:
        return add_setting(&options->settings, "PLAIT_PROFILE", "1");
    case TRACE:
        return *value ? add_setting(&options->settings, "PLAIT_TRACE", value)
                      : fail(ERR_ARG, "the file has no name");
    case BINDING:
        return read_binding(value, &request->binding);
    case ABI:
        return read_abi(value, &request->abi);
    case HOSTS:
        return hostlist_parse(&request->hosts, value);
    case HOST_FILE:
        return hostlist_read(&request->hosts, value);
    case PER_HOST:
        return read_count(value, MOST_RANKS_ON_A_HOST, &options->ranks_per_host);
    case MAPPING:
        return read_mapping(options, value);
    case FANOUT:
        return read_count(value, MOST_HOSTS, &options->fanout);
    case LAUNCH_TIMEOUT:
        return read_count(value, INT_MAX, &options->launch_timeout);
    case HOST_TIMEOUT:
        return read_count(value, INT_MAX, &options->host_timeout);
    case TIMEOUT:
        return read_seconds(value, &options->timeout);
    case GRACE:
        return read_seconds(value, &options->grace);
    case COMPONENT:
        return set_component(options, request, values);
    case MEANINGLESS:
        words_add(&options->ignored, written);
        break;
    case FOLDER:
        request->folder = value;
        break;
    case AGENT:
        options->agent = value;
        break;
    default:
        break;
    }
    options->map_by_host |= action == BY_HOST;
    options->with_ft |= action == WITH_FT;
    options->tag_output |= action == TAG;
    options->report_bindings |= action == REPORT;
    options->dry_run |= action == DRY_RUN;
    options->help |= action == HELP;
    options->version |= action == VERSION;
    return OK;
}

/* Finds "--name", "--name=value" or "-n4". `*attached` is the value, or NULL. */
static const struct option *find_option(const char *written, const char **attached)
{
    const char *name = written + 1 + (written[1] == '-');
    size_t length = strcspn(name, "=0123456789");
    *attached = name[length] ? name + length + (name[length] == '=') : NULL;
    for (size_t i = 0; i < COUNT_OF(OPTIONS); i++)
        if (listed(OPTIONS[i].names, name, length) && (!*attached || OPTIONS[i].value_count))
            return &OPTIONS[i];
    return NULL;
}

/* Open MPI's --with-ft takes a word. */
static bool names_ulfm(const char *word)
{
    return word && listed("ulfm mpi", word, strlen(word));
}

/* Takes an option and its values from `*words`, which ends with NULL. */
static enum status take_option(struct options *options, char ***words)
{
    const char *written = *(*words)++, *attached;
    const struct option *option = find_option(written, &attached);
    if (!option)
        return fail(ERR_ARG, "unknown option %s. See `mpirun --help`.", written);
    bool pair = option->action == SETTING_PAIR || option->action == JOB_SETTING_PAIR;
    const char *values[2] = {attached ? attached : "", ""};
    for (int i = attached != NULL; i < option->value_count; i++) {
        if (pair && i == 1 && strchr(values[0], '=')) /* -genv NAME=value */
            break;
        if (!**words)
            return fail(ERR_ARG, "%s needs %s. See `mpirun --help`.", written,
                        option->value_count == 1 ? "a value" : "a name and a value");
        values[i] = *(*words)++;
    }
    *words += option->action == WITH_FT && names_ulfm(**words);
    enum status status = apply(options, option->action, written, values);
    return status == OK ? OK : fail(status, "%s: %s", written, status_message());
}

/* For MPI_Comm_spawn: a count, and so many words of a command, even if one is a colon. */
static enum status take_words(struct request *request, char ***words)
{
    int count;
    if (!(*words)[1] || !parse_count((*words)[1], 1, INT_MAX, &count))
        return fail(ERR_ARG, "--words takes a count");
    for (*words += 2; count > 0 && **words; count--, ++*words)
        words_add(&request->arguments, **words);
    return OK;
}

static enum status take_request(struct options *options, char ***words)
{
    struct request *request = &options->requests[options->request_count++];
    request->binding = -1;
    while (**words && ***words == '-' && strcmp(**words, "--") != 0) {
        if (strcmp(**words, "--words") == 0)
            return take_words(request, words);
        TRY(take_option(options, words));
    }
    if (**words && strcmp(**words, "--") == 0)
        ++*words;
    for (; **words && strcmp(**words, ":") != 0; ++*words)
        words_add(&request->arguments, **words);
    if (!request->arguments.count && !options->help && !options->version)
        return fail(ERR_ARG, "no program is named%s. See `mpirun --help`.",
                    options->request_count > 1 ? " after \":\"" : "");
    return OK;
}

enum status options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){
        .requests = memory_new(argc, sizeof *options->requests),
        .launch_timeout = DEFAULT_LAUNCH_TIMEOUT,
        .host_timeout = DEFAULT_HOST_TIMEOUT,
        .grace = DEFAULT_GRACE,
    };
    const char *timeout = FIRST_VARIABLE("MPIEXEC_TIMEOUT");
    if (timeout && read_seconds(timeout, &options->timeout) != OK)
        return fail(ERR_ARG, "MPIEXEC_TIMEOUT: %s", status_message());
    char **words = argv + 1;
    do
        TRY(take_request(options, &words));
    while (*words++);
    return OK;
}

void options_print_help(FILE *out)
{
    fputs(
        "usage: mpirun [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n"
        "\nStarts the ranks of an MPI job, and returns the status of the first that fails.\n"
        "\nFor one program:\n",
        out);
    for (size_t i = 0; OPTIONS[i].help; i++)
        fprintf(out, "%s  %-20s %s\n",
                OPTIONS[i].action == PER_HOST ? "\nFor the whole job:\n" : "", OPTIONS[i].shown,
                OPTIONS[i].help);
    fputs("\nThe common options of Open MPI and Hydra are accepted too.\n", out);
}
