#include "base/param.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/memory.h"
#include "base/tuning.h"

struct params params;
enum status (*params_translate)(void);

enum scope { RANK, JOB, OWN_JOB };

static const struct row {
    enum param_type type;
    enum scope scope;
    void *value;
    const char *name, *fallback, *choices, *help, *file;
} table[] = {
#define PARAM(type, field, name, fallback, scope, choices, help) \
    {PARAM_##type, scope, &params.field, "PLAIT_" #name, fallback, choices, help, __FILE__},
#include "base/params/all.def"
#undef PARAM
};

static char *overrides[COUNT_OF(table)];

static int find_choice(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && !strncasecmp(choices, word, length))
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

/* By hand, because strtod follows the application's locale and takes "inf" and "0x". */
bool parse_size(const char *text, int64_t *bytes)
{
    long double value = 0, scale = 1;
    if (!isdigit((unsigned char)*text))
        return false;
    for (; isdigit((unsigned char)*text); text++)
        value = 10 * value + (*text - '0');
    for (text += *text == '.'; isdigit((unsigned char)*text); text++, scale *= 10)
        value = 10 * value + (*text - '0');
    text += *text == ' ';
    int unit = *text ? find_choice("B|B|B|K|KB|KiB|M|MB|MiB|G|GB|GiB|T|TB|TiB", text) : 0;
    if (unit < 0)
        return false;
    value = value * (INT64_C(1) << (unit / 3 * 10)) / scale;
    if (value >= 0x1p63L)
        return false;
    *bytes = (int64_t)value;
    return true;
}

static bool parse_number(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return !errno && end != text && !*end && *number >= 0;
}

/* Returns NULL, or what `text` should have been. */
static const char *assign(const struct row *row, const char *text)
{
    int index;
    switch (row->type) {
    case PARAM_flag:
        index = find_choice("0|1|no|yes|off|on|false|true", text);
        *(bool *)row->value = index % 2 == 1;
        return index >= 0 ? NULL : "0 or 1";
    case PARAM_choice:
        index = find_choice(row->choices, text);
        *(int *)row->value = MAX(index, 0);
        return index >= 0 ? NULL : row->choices;
    case PARAM_number:
        return parse_number(text, row->value) ? NULL : "a whole number, 0 or more";
    case PARAM_size:
        return parse_size(text, row->value) ? NULL : "a size such as 4096, 64K or 2M";
    case PARAM_text:
        free(*(char **)row->value);
        *(char **)row->value = text_clone(text);
        break;
    }
    return NULL;
}

static enum status set(const struct row *row, const char *text)
{
    const char *expected = assign(row, text);
    if (expected)
        return fail(ERR_ARG, "%s=%.200s is not valid: expected %s", row->name, text, expected);
    return OK;
}

size_t params_count(void)
{
    return COUNT_OF(table);
}

int params_find(const char *name)
{
    for (size_t index = 0; index < COUNT_OF(table); index++)
        if (!strcmp(table[index].name, name))
            return (int)index;
    return -1;
}

enum status params_set(const char *name, const char *text)
{
    int index = params_find(name);
    return index >= 0 ? set(&table[index], text)
                      : fail(ERR_ARG, "there is no parameter %.200s", name);
}

static void apply_overrides(void)
{
    for (size_t index = 0; index < COUNT_OF(table); index++)
        if (overrides[index])
            assign(&table[index], overrides[index]);
}

enum status params_load(void)
{
    enum status status = OK;
    for (const struct row *row = table; row < table + COUNT_OF(table); row++)
        TRY(set(row, row->fallback));
    for (size_t index = 0; index < COUNT_OF(table) && status == OK; index++) {
        const char *text = getenv(table[index].name);
        if (text && *text && !overrides[index])
            status = set(&table[index], text);
    }
    if (status == OK && params_translate)
        status = params_translate();
    apply_overrides(); /* one may name the tuning file */
    if (status == OK && *params.tuning_file)
        status = tuning_load(params.tuning_file);
    apply_overrides();
    return status;
}

enum status params_override(size_t index, const char *text)
{
    enum status status = set(&table[index], text);
    if (status == OK) {
        free(overrides[index]);
        overrides[index] = text_clone(text);
    }
    (void)params_load();
    return status;
}

static int64_t number_of(const struct row *row)
{
    switch (row->type) {
    case PARAM_flag:
        return *(bool *)row->value;
    case PARAM_choice:
        return *(int *)row->value;
    case PARAM_number:
    case PARAM_size:
        return *(int64_t *)row->value;
    default:
        return 0;
    }
}

static void print_value(FILE *out, const struct row *row)
{
    const char *word = row->choices;
    switch (row->type) {
    case PARAM_flag:
        fprintf(out, "%d", *(bool *)row->value);
        break;
    case PARAM_choice:
        for (int index = *(int *)row->value; index > 0; index--)
            word = strchr(word, '|') + 1;
        fprintf(out, "%.*s", (int)strcspn(word, "|"), word);
        break;
    case PARAM_number:
    case PARAM_size:
        fprintf(out, "%" PRId64, *(int64_t *)row->value);
        break;
    case PARAM_text:
        fputs(*(char **)row->value, out);
        break;
    }
}

bool params_entry(size_t index, struct param_entry *entry)
{
    if (index >= COUNT_OF(table))
        return false;
    const struct row *row = &table[index];
    *entry = (struct param_entry){row->name,
                                  row->fallback,
                                  row->choices,
                                  row->help,
                                  .shared = row->scope != RANK,
                                  .type = row->type,
                                  .number = number_of(row)};
    const char *file = strrchr(row->file, '/') + 1;
    snprintf(entry->topic, sizeof entry->topic, "%.*s", (int)strcspn(file, "."), file);
    size_t length;
    FILE *out = open_memstream(&entry->value, &length);
    if (!out)
        die("out of memory: cannot list the parameters");
    print_value(out, row);
    fclose(out);
    return true;
}

char *params_shared(bool with_strangers)
{
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        die("out of memory: cannot list the parameters");
    for (const struct row *row = table; row < table + COUNT_OF(table); row++) {
        if (row->scope == RANK || (row->scope == OWN_JOB && with_strangers))
            continue;
        fprintf(out, "%s=", row->name);
        print_value(out, row);
        fputc('\n', out);
    }
    fclose(out);
    return text;
}
