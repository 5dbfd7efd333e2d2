#include "base/tuning.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/param.h"
#include "base/text.h"

enum { LONGEST_FILE = 64 * KiB };

#define PREFIX "PLAIT_"

static const struct figure {
    const char *name;
    int64_t *value;
} figures[] = {
#define PARAM(type, field, name, ...) {PREFIX #name, &params.field},
#include "base/params/model.def"
#undef PARAM
};

struct reader {
    int line;
    bool versioned;
    int set_on[COUNT_OF(figures)]; /* a line, or 0 */
};

/* Takes one character of UTF-8, or of UTF-16 if there is an `order`: the index of its low byte. A
 * byte that is not UTF-8 is taken for Latin-1. */
static unsigned take(const unsigned char **next, int order)
{
    const unsigned char *at = *next;
    *next += order < 0 ? 1 : 2;
    if (order >= 0)
        return at[order] | at[1 - order] << 8;
    int more = at[0] >= 0xe0 ? 2 : at[0] >= 0xc0;
    if (!more || (at[1] & 0xc0) != 0x80 || (at[more] & 0xc0) != 0x80)
        return at[0];
    *next += more;
    return more == 1 ? (at[0] & 0x1f) << 6 | (at[1] & 0x3f)
                     : (at[0] & 0xf) << 12 | (at[1] & 0x3f) << 6 | (at[2] & 0x3f);
}

/* Rewrites the text as editors and word processors save it into ASCII, with '\n' after each line.
 * Two zero bytes follow it. Other characters, which belong only in comments, become '?'. */
static void simplify(unsigned char *text, size_t length)
{
    int order = !memcmp(text, "\xff\xfe", 2) ? 0 : !memcmp(text, "\xfe\xff", 2) ? 1 : -1;
    unsigned char *out = text;
    unsigned previous = 0;
    for (const unsigned char *next = text; next < text + length;) {
        unsigned code = take(&next, order);
        if (code == 0xfeff || code == 0x200b || code == 0x1a || (code == '\n' && previous == '\r'))
            ; /* a byte order mark, a space of no width, DOS's end of file, or half a line end */
        else if (code == '\r' || code == '\n')
            *out++ = '\n';
        else if (code == 0xa0 || code == 0x202f || code == '\t')
            *out++ = ' ';
        else if (code >= 0x2018 && code <= 0x201d)
            *out++ = '"';
        else
            *out++ = code >= ' ' && code <= '~' ? (unsigned char)code : '?';
        previous = code;
    }
    *out = '\0';
}

static enum status read_version(struct reader *reader, const char *value)
{
    char *rest;
    if (strtol(value, &rest, 10) != TUNING_VERSION || *rest)
        return fail(ERR_ARG, "this is version '%.40s' of the format, and Plait reads version %d",
                    value, TUNING_VERSION);
    reader->versioned = true;
    return OK;
}

static enum status read_figure(struct reader *reader, const char *name, const char *value)
{
    size_t index = 0;
    while (index < COUNT_OF(figures) && strcasecmp(figures[index].name + strlen(PREFIX), name) != 0)
        index++;
    if (index == COUNT_OF(figures))
        return fail(ERR_ARG, "'%.60s' is not a figure of the cost model, such as NETWORK_LATENCY",
                    name);
    const struct figure *figure = &figures[index];
    if (reader->set_on[index])
        return fail(ERR_ARG, "%s was already set on line %d", name, reader->set_on[index]);
    reader->set_on[index] = reader->line;
    if (strchr(value, '.') && value[strspn(value, "0123456789.")] == '\0')
        return fail(ERR_ARG, "%s = %.40s is ambiguous: write a whole number without separators",
                    name, value);
    int64_t before = *figure->value;
    TRY(params_set(figure->name, value));
    const char *variable = getenv(figure->name);
    if (variable && *variable)
        *figure->value = before;
    return OK;
}

static enum status read_line(struct reader *reader, char *line)
{
    line[strcspn(line, "#")] = '\0';
    char *name = text_trim(line, " ");
    if (!*name || *name == ';')
        return OK;
    if (!strncmp(name, "export ", strlen("export ")))
        name = text_trim(name + strlen("export "), " ");
    if (!strncasecmp(name, PREFIX, strlen(PREFIX)))
        name += strlen(PREFIX);
    char *gap = name + strcspn(name, " =:"), *value = gap + strspn(gap, " ");
    value = text_trim(value + (*value == '=' || *value == ':'), " \"'");
    if (!*value)
        return fail(ERR_ARG, "expected NAME = VALUE, and found '%.60s'", name);
    *gap = '\0';
    return strcasecmp(name, "version") ? read_figure(reader, name, value)
                                       : read_version(reader, value);
}

static enum status read_text(const char *path, char *text)
{
    struct reader reader = {0};
    for (char *line; (line = strsep(&text, "\n"));) {
        reader.line++;
        if (read_line(&reader, line) != OK)
            return fail(ERR_ARG, "the tuning file %s, line %d: %s. `plait tune` writes a new file.",
                        path, reader.line, status_message());
    }
    if (!reader.versioned)
        return fail(
            ERR_ARG,
            "the tuning file %s has no line 'version = %d'. `plait tune` writes a new file.", path,
            TUNING_VERSION);
    return OK;
}

enum status tuning_load(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(ERR_ARG, "cannot open PLAIT_TUNING_FILE=%s: %m. Every host needs it.", path);
    unsigned char *text = memory_new(LONGEST_FILE + 3, 1);
    size_t length = fread(text, 1, LONGEST_FILE + 1, file);
    enum status status;
    if (ferror(file)) {
        status = fail(ERR_ARG, "cannot read PLAIT_TUNING_FILE=%s: %m", path);
    } else if (length > LONGEST_FILE) {
        status = fail(ERR_ARG, "the tuning file %s is longer than the limit of 64 KiB", path);
    } else {
        simplify(text, length);
        status = read_text(path, (char *)text);
    }
    fclose(file);
    free(text);
    return status;
}
