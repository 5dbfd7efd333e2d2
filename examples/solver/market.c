/* Reads the Matrix Market format. Every rank reads the whole file, and keeps its own rows. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "matrix.h"

enum { MAX_LINE = 1024, MAX_WORDS = 6 }; /* the format's own limit on a line */

struct reader {
    FILE *file;
    long line;
    char text[MAX_LINE + 1];
    char *words[MAX_WORDS];
    int word_count;
    bool dense, pattern, symmetric; /* from the banner */
    int triangle;                   /* where a symmetric file's entries lie: 1 below, -1 above */
    char problem[256];
};

/* Keeps the first complaint. */
static __attribute__((format(printf, 2, 3))) void complain(struct reader *reader,
                                                           const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*reader->problem)
        vsnprintf(reader->problem, sizeof reader->problem, format, arguments);
    va_end(arguments);
}

#define REJECT(...) (complain(reader, __VA_ARGS__), false)

/* In lower case, ended by LF, CRLF or CR. Only a comment may be longer than MAX_LINE. */
static bool read_line(struct reader *reader)
{
    size_t length = 0;
    int c = getc(reader->file);
    if (c == EOF)
        return ferror(reader->file) ? REJECT("%s", strerror(errno)) : false;
    reader->line++;
    for (; c != EOF && c != '\n' && c != '\r'; c = getc(reader->file)) {
        if (c == '\0')
            return REJECT("this is not plain text: decompress the file, or save it as UTF-8");
        if (length < MAX_LINE)
            reader->text[length++] = (char)tolower(c);
        else if (reader->text[0] != '%' && !isspace(c))
            return REJECT("the line is longer than %d characters", MAX_LINE);
    }
    if (c == '\r' && (c = getc(reader->file)) != '\n')
        ungetc(c, reader->file);
    reader->text[length] = '\0';
    return true;
}

/* The next line that has words, apart from a byte-order mark and comments. */
static bool read_words(struct reader *reader, bool skip_comments)
{
    const char *blanks = " \t\f\xc2\xa0\x1a"; /* with the no-break space, and DOS's end mark */
    while (read_line(reader)) {
        char *text = reader->text + (strncmp(reader->text, "\xef\xbb\xbf", 3) ? 0 : 3);
        if (skip_comments)
            text[strcspn(text, "%")] = '\0';
        reader->word_count = 0;
        for (char *word = strtok(text, blanks); word && reader->word_count < MAX_WORDS;
             word = strtok(NULL, blanks))
            reader->words[reader->word_count++] = word;
        if (reader->word_count)
            return true;
    }
    return false;
}

static bool is(const char *word, const char *expected)
{
    return strcmp(word, expected) == 0;
}

static bool read_banner(struct reader *reader)
{
    char **word = reader->words;
    if (!read_words(reader, false) || reader->word_count != 5 ||
        !is(word[0] + strspn(word[0], "%"), "matrixmarket") || !is(word[1], "matrix"))
        return REJECT(
            "expected a banner such as '%%%%MatrixMarket matrix coordinate real general'");
    reader->dense = is(word[2], "array");
    reader->pattern = is(word[3], "pattern") && !reader->dense;
    reader->symmetric = is(word[4], "symmetric") || is(word[4], "hermitian");
    if (!reader->dense && !is(word[2], "coordinate"))
        return REJECT("the format is '%s', not coordinate or array", word[2]);
    if (!reader->pattern && !is(word[3], "real") && !is(word[3], "double") &&
        !is(word[3], "integer"))
        return REJECT("the values are '%s', and the solver needs real ones", word[3]);
    if (!reader->symmetric && !is(word[4], "general"))
        return REJECT("the matrix is '%s', not general or symmetric", word[4]);
    return true;
}

static bool parse_whole(struct reader *reader, int at, const char *what, long long most,
                        long long *number)
{
    char *rest;
    *number = strtoll(reader->words[at], &rest, 10);
    if (*rest || *number < 1 || *number > most)
        return REJECT("the %s is '%s', not a whole number from 1 to %lld", what, reader->words[at],
                      most);
    return true;
}

static bool parse_value(struct reader *reader, int at, double *value)
{
    char *word = reader->words[at], *rest;
    *value = strtod(word, &rest);
    if (*rest == 'd') { /* Fortran's exponent */
        *rest = 'e';
        *value = strtod(word, &rest);
    }
    if (*rest || !isfinite(*value))
        return REJECT("the value is '%s', not a finite number such as -1.5 or 2e3", word);
    return true;
}

static bool read_sizes(struct reader *reader, long long *order, long long *entries)
{
    long long columns;
    if (!read_words(reader, true) || reader->word_count != (reader->dense ? 2 : 3))
        return REJECT("expected the sizes: ROWS COLUMNS%s", reader->dense ? "" : " ENTRIES");
    if (!parse_whole(reader, 0, "row count", INT_MAX, order) ||
        !parse_whole(reader, 1, "column count", INT_MAX, &columns))
        return false;
    if (columns != *order)
        return REJECT("the matrix is %lld by %lld, not square", *order, columns);
    if (!reader->dense)
        return parse_whole(reader, 2, "entry count", LLONG_MAX - 1, entries) &&
               (*entries >= *order || REJECT("%lld entries cannot fill the diagonal", *entries));
    *entries = reader->symmetric ? *order * (*order + 1) / 2 : *order * *order;
    return true;
}

/* A dense file has only values, by columns, and `*row` and `*column` hold the previous place. */
static bool parse_entry(struct reader *reader, int order, long long *row, long long *column,
                        double *value)
{
    int words = reader->dense ? 1 : reader->pattern ? 2 : 3;
    if (reader->word_count != words)
        return REJECT("expected %s%s", reader->dense ? "one " : "ROW COLUMN ",
                      reader->pattern ? "and no value" : "VALUE");
    if (reader->dense && ++*row > order) {
        ++*column;
        *row = reader->symmetric ? *column : 1;
    }
    if (!reader->dense && (!parse_whole(reader, 0, "row", order, row) ||
                           !parse_whole(reader, 1, "column", order, column)))
        return false;
    if (reader->symmetric && *row != *column) {
        int triangle = *row > *column ? 1 : -1;
        if (reader->triangle == -triangle)
            return REJECT("a symmetric file lists one triangle, and this one lists both. If it "
                          "holds the whole matrix, call it general");
        reader->triangle = triangle;
    }
    *value = 1;
    return reader->pattern || parse_value(reader, words - 1, value);
}

static bool read_matrix(struct reader *reader, struct matrix *matrix)
{
    long long order, entries, row = 0, column = 1;
    if (!read_banner(reader) || !read_sizes(reader, &order, &entries))
        return false;
    matrix_start(matrix, (int)order);
    for (long long i = 0; i < entries; i++) {
        double value;
        if (!read_words(reader, true))
            return REJECT("the file ends after %lld of its %lld entries", i, entries);
        if (!parse_entry(reader, matrix->order, &row, &column, &value))
            return false;
        matrix_add(matrix, (int)row - 1, (int)column - 1, value);
        if (reader->symmetric && row != column)
            matrix_add(matrix, (int)column - 1, (int)row - 1, value);
    }
    if (read_words(reader, true))
        return REJECT("the file goes on after its %lld entries", entries);
    return !*reader->problem;
}

bool matrix_read(struct matrix *matrix, const char *path, char *error, size_t room)
{
    struct reader reader = {.file = fopen(path, "rb")};
    if (!reader.file) {
        snprintf(error, room, "%s: %s", path, strerror(errno));
        return false;
    }
    bool whole = read_matrix(&reader, matrix);
    if (!whole)
        snprintf(error, room, "%s:%ld: %s", path, reader.line ? reader.line : 1, reader.problem);
    fclose(reader.file);
    return whole;
}
