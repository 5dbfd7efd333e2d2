#include "launcher/hostlist.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "launcher/plan.h"

enum { LONGEST_NAME = 255, LARGEST_FILE = 64 * MiB };

static const char BLANKS[] = " \t\v\f";

static bool is_ipv6(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET6, text, &address) == 1;
}

/* A name becomes an argument of ssh, so it must not look like an option. */
static bool is_host_name(const char *name)
{
    if (is_ipv6(name))
        return true;
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("-._@", *at)))
            return false;
    return *name && strlen(name) <= LONGEST_NAME;
}

enum status hostlist_add(struct hostlist *list, const char *name, int slots)
{
    if (!is_host_name(name))
        return fail(ERR_ARG, "\"%.80s\" is not a host name", name);
    if (list->count == MOST_RANKS)
        return fail(ERR_ARG, "a list can have at most %d entries", MOST_RANKS);
    if ((list->count & (list->count + 1)) == 0) /* the room doubles at 0, 1, 3, 7... */
        list->at = memory_resize(list->at, 2 * (size_t)list->count + 1, sizeof *list->at);
    list->at[list->count++] = (struct host){.name = text_clone(name), .slots = slots};
    return OK;
}

void hostlist_free(struct hostlist *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->at[i].name);
    free(list->at);
    *list = (struct hostlist){0};
}

static enum status read_slots(const char *text, int *slots)
{
    if (!parse_count(text, 1, MOST_RANKS_ON_A_HOST, slots))
        return fail(ERR_ARG, "a count of slots must be from 1 to %d, not \"%.80s\"",
                    MOST_RANKS_ON_A_HOST, text);
    return OK;
}

struct expansion {
    struct hostlist *list;
    int slots, left;
    char name[LONGEST_NAME + 1];
};

/* Reads "7" or "01-16". The width of the first number is that of all. */
static bool read_range(const char **at, long *first, long *last, int *width)
{
    char *end;
    if (!isdigit((unsigned char)**at))
        return false;
    *first = *last = strtol(*at, &end, 10);
    *width = (int)(end - *at);
    if (*end == '-' && isdigit((unsigned char)end[1]))
        *last = strtol(end + 1, &end, 10);
    *at = end;
    return (*end == ',' || *end == ']') && *first <= *last && *last < INT_MAX;
}

/* Adds the names that `pattern`, such as "n[1-3,7]-ib", makes after the `length` characters so far.
 */
static enum status expand(struct expansion *made, int length, const char *pattern)
{
    int plain = (int)strcspn(pattern, "[");
    length += snprintf(made->name + length, sizeof made->name - length, "%.*s", plain, pattern);
    if (length > LONGEST_NAME)
        return fail(ERR_ARG, "a host name can have at most %d characters", LONGEST_NAME);
    const char *at = pattern + plain, *rest = strchr(at, ']');
    if (!*at && made->left-- == 0)
        return fail(ERR_ARG, "a range can name at most %d hosts", MOST_HOSTS);
    if (!*at)
        return hostlist_add(made->list, made->name, made->slots);
    while (at++ != rest) {
        long first, last;
        int width;
        if (!rest || !read_range(&at, &first, &last, &width))
            return fail(ERR_ARG, "\"%.80s\" is not a range such as [1-4,7]", pattern + plain);
        for (long number = first; number <= last; number++) {
            int digits =
                snprintf(made->name + length, sizeof made->name - length, "%0*ld", width, number);
            TRY(expand(made, MIN(length + digits, LONGEST_NAME + 1), rest + 1));
        }
    }
    return OK;
}

/* "host", "host:4", "n[1-4]:2", "fd00::1" or "[fd00::1]:4". Changes the text. */
static enum status add_entry(struct hostlist *list, char *entry)
{
    struct expansion made = {.list = list, .left = MOST_HOSTS};
    char *close = *entry == '[' ? strchr(entry, ']') : NULL;
    char *colon = is_ipv6(entry) ? NULL : strchr(close ? close : entry, ':');
    if (colon) {
        *colon = '\0';
        TRY(read_slots(colon + 1, &made.slots));
    }
    if (close && !close[1] && strchr(entry, ':')) {
        *close = '\0';
        entry++;
    }
    return expand(&made, 0, entry);
}

/* Cuts off the next entry: up to a comma that is not within brackets. */
static char *next_entry(char **rest)
{
    char *entry = *rest;
    bool within = false;
    for (char *at = entry; at && *at; at++) {
        within = *at == '[' || (within && *at != ']');
        if (*at == ',' && !within) {
            *at = '\0';
            *rest = at + 1;
            return entry;
        }
    }
    *rest = NULL;
    return entry;
}

enum status hostlist_parse(struct hostlist *list, const char *text)
{
    char *copy = text_clone(text), *rest = copy;
    enum status status = OK;
    int before = list->count;
    for (char *entry; status == OK && (entry = next_entry(&rest));)
        if (*(entry = text_trim(entry, BLANKS)))
            status = add_entry(list, entry);
    free(copy);
    return status == OK && list->count == before ? fail(ERR_ARG, "no host is named") : status;
}

/* Reads "slots=4" or the like, for the hosts from `first` on. */
static enum status apply_setting(struct hostlist *list, int first, char *word)
{
    char *value = strchr(word, '=');
    if (!value)
        return fail(ERR_ARG,
                    "\"%.80s\" follows a host. Write one host a line, as `host`, "
                    "`host:4` or `host slots=4`",
                    word);
    *value++ = '\0';
    bool limit = strcasecmp(word, "max_slots") == 0 || strcasecmp(word, "max-slots") == 0;
    if (!limit && strcasecmp(word, "slots") != 0 && strcasecmp(word, "cpu") != 0)
        return fail(ERR_ARG, "\"%.80s\" is not a setting; slots and max_slots are", word);
    int count;
    TRY(read_slots(value, &count));
    for (struct host *host = list->at + first; host < list->at + list->count; host++) {
        int *field = limit ? &host->most : &host->slots;
        if (*field && *field != count)
            return fail(ERR_ARG, "%s is given both %d and %d slots", host->name, *field, count);
        *field = count;
    }
    return OK;
}

/* Makes "a : 4" and "slots = 4" one word each. */
static void close_gaps(char *line)
{
    char *out = line;
    for (char *at = line; *at; at++) {
        char next = at[strspn(at, BLANKS)];
        bool after_sign = out > line && strchr(":=,", out[-1]);
        if (!strchr(BLANKS, *at) || !(after_sign || (next && strchr(":=,", next))))
            *out++ = *at;
        else
            at += strspn(at, BLANKS) - 1;
        if (out > line && strchr(BLANKS, out[-1]))
            at += strspn(at + 1, BLANKS);
    }
    *out = '\0';
}

static enum status parse_line(struct hostlist *list, char *line)
{
    /* Byte-order marks, of files joined together too, and no-break spaces from web pages. */
    static const char *const INVISIBLE[] = {"\xef\xbb\xbf", "\xc2\xa0"};
    for (size_t i = 0; i < COUNT_OF(INVISIBLE); i++)
        for (char *at = line; (at = strstr(at, INVISIBLE[i]));)
            memset(at, ' ', strlen(INVISIBLE[i]));
    line[strcspn(line, "#")] = '\0';
    close_gaps(line);

    char *rest, *word = strtok_r(line, BLANKS, &rest);
    int first = list->count;
    if (word)
        TRY(hostlist_parse(list, word));
    while (word && (word = strtok_r(NULL, BLANKS, &rest)))
        TRY(apply_setting(list, first, word));
    return OK;
}

enum status hostlist_parse_file(struct hostlist *list, const char *text, size_t bytes)
{
    if (memchr(text, '\0', bytes))
        return fail(ERR_ARG, "it is not plain text. If it is UTF-16, save it as UTF-8");
    int before = list->count, number = 1;
    for (size_t at = 0; at < bytes; number++) {
        size_t end = at;
        while (end < bytes && text[end] != '\n' && text[end] != '\r')
            end++;
        char *line = memcpy(memory_new(end - at + 1, 1), text + at, end - at);
        enum status status = parse_line(list, line);
        free(line);
        if (status != OK)
            return fail(status, "line %d: %s", number, status_message());
        at = end + 1 + (end + 1 < bytes && text[end] == '\r' && text[end + 1] == '\n');
    }
    return list->count > before ? OK : fail(ERR_ARG, "it names no host");
}

enum status hostlist_read(struct hostlist *list, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(ERR_ARG, "cannot open the host file %s: %m", path);
    char *text = memory_resize(NULL, LARGEST_FILE + 1, 1); /* only what is read is touched */
    size_t bytes = fread(text, 1, LARGEST_FILE + 1, file);
    enum status status = ferror(file)           ? fail(ERR_ARG, "%m")
                         : bytes > LARGEST_FILE ? fail(ERR_ARG, "it is past the limit of 64 MiB")
                                                : hostlist_parse_file(list, text, bytes);
    free(text);
    fclose(file);
    return status == OK ? OK : fail(status, "host file %s: %s", path, status_message());
}

enum status hostlist_parse_slurm(struct hostlist *list, const char *nodes, const char *counts)
{
    int next = list->count;
    TRY(hostlist_parse(list, nodes));
    for (const char *at = counts; *at;) {
        char *end;
        long slots = strtol(at, &end, 10), repeats = 1;
        if (starts_with(end, "(x")) {
            repeats = strtol(end + 2, &end, 10);
            end += *end == ')';
        }
        if (slots < 1 || slots > MOST_RANKS_ON_A_HOST || repeats < 1 || (*end && *end != ',') ||
            repeats > list->count - next)
            return fail(ERR_ARG, "the counts \"%.80s\" do not fit the nodes", counts);
        while (repeats--)
            list->at[next++].slots = (int)slots;
        at = end + (*end == ',');
    }
    return next == list->count ? OK : fail(ERR_ARG, "the counts \"%.80s\" are too few", counts);
}
