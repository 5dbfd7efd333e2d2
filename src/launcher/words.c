#include "launcher/words.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

void words_take(struct words *words, char *word)
{
    if ((words->count & (words->count + 1)) == 0) /* the room doubles at 0, 1, 3, 7... */
        words->at = memory_resize(words->at, 2 * ((size_t)words->count + 1), sizeof *words->at);
    words->at[words->count++] = word;
    words->at[words->count] = NULL;
}

void words_add(struct words *words, const char *word)
{
    words_take(words, text_clone(word));
}

void words_split(struct words *words, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        int length = (int)strcspn(text, separators);
        words_take(words, text_format("%.*s", length, text));
        text += length;
    }
}

char *words_join(const struct words *words, const char *separator)
{
    size_t bytes = 1;
    for (int i = 0; i < words->count; i++)
        bytes += strlen(words->at[i]) + strlen(separator);
    char *text = memory_new(bytes, 1), *end = text;
    for (int i = 0; i < words->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), words->at[i]);
    return text;
}

void words_set(struct words *environment, char *setting)
{
    size_t through_equals = strcspn(setting, "=") + 1;
    for (int i = 0; i < environment->count; i++) {
        if (strncmp(environment->at[i], setting, through_equals) == 0) {
            free(environment->at[i]);
            environment->at[i] = setting;
            return;
        }
    }
    words_take(environment, setting);
}

void words_unset(struct words *environment, const char *name)
{
    for (int i = environment->count - 1; i >= 0; i--) {
        char **setting = &environment->at[i];
        if (starts_with(*setting, name) && (*setting)[strlen(name)] == '=') {
            free(*setting);
            memmove(setting, setting + 1, (environment->count-- - i) * sizeof *setting);
        }
    }
}

const char *words_get(const struct words *environment, const char *name)
{
    for (int i = 0; i < environment->count; i++)
        if (starts_with(environment->at[i], name) && environment->at[i][strlen(name)] == '=')
            return environment->at[i] + strlen(name) + 1;
    return NULL;
}

void words_free(struct words *words)
{
    for (int i = 0; i < words->count; i++)
        free(words->at[i]);
    free(words->at);
    *words = (struct words){0};
}

bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool parse_count(const char *text, int least, int most, int *count)
{
    char *end;
    long long value = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        return false;
    *count = (int)value;
    return true;
}

char *shell_quote(const char *word)
{
    bool plain = *word;
    for (const char *at = word; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr("/._-+:,=@%", *at);
    if (plain)
        return text_clone(word);
    char *quoted = memory_new(4 * strlen(word) + 3, 1), *end = stpcpy(quoted, "'");
    for (; *word; word++)
        end = stpcpy(end, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    *end = '\'';
    return quoted;
}
