/* Lists of strings, for arguments and environments. A zeroed list is empty. */
#pragma once

#include <stdbool.h>

struct words {
    char **at; /* ends with NULL once a word has been added */
    int count;
};

/* words_add copies the word; words_take becomes its owner. */
void words_add(struct words *words, const char *word);
void words_take(struct words *words, char *word);

/* Adds each run of characters in `text` that holds none of `separators`. */
void words_split(struct words *words, const char *text, const char *separators);

/* The caller frees the text. */
char *words_join(const struct words *words, const char *separator);

/* Takes a setting "NAME=value", in place of any other for NAME. */
void words_set(struct words *environment, char *setting);
void words_unset(struct words *environment, const char *name);

/* The value of NAME, or NULL. */
const char *words_get(const struct words *environment, const char *name);

void words_free(struct words *words);

bool starts_with(const char *text, const char *start);

/* Reads a whole text as a decimal number from `least` to `most`. */
bool parse_count(const char *text, int least, int most, int *count);

/* The word as a POSIX shell must be given it. The caller frees the text. */
char *shell_quote(const char *word);
