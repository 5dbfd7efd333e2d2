/* What the three parts of the parser share: tokens (lexer.c), declarations (parse.c) and
 * instructions (decode.c). */
#pragma once

#include <setjmp.h>

#include "gpusim/ptx/instruction.h"

/* A word, with any dots in it, or one other character. Empty at the end of the text. */
struct token {
    const char *text;
    int length;
};

#define TOKEN(token) (token).length, (token).text /* for "%.*s" */

/* A register, a family of them such as %r<9>, a variable or a label. */
struct symbol {
    struct token name;
    unsigned family;
    struct operand value;
};

struct symbols {
    struct symbol *at;
    unsigned count;
};

struct parser {
    const char *at, *end;
    unsigned line;
    struct token token; /* the next */
    jmp_buf failure;

    struct kernel *kernels; /* the first is being read */
    struct symbols scope;   /* innermost last */
    struct symbols labels, jumps;
};

_Noreturn void parser_fail(struct parser *parser, const char *format, ...) PRINTF(2, 3);

bool token_is(struct token token, const char *text);
struct token parser_take(struct parser *parser);
bool parser_accept(struct parser *parser, const char *text);
void parser_expect(struct parser *parser, const char *text);

/* An integer, or the bits of a floating-point constant. */
uint64_t parser_number(struct parser *parser);

void symbols_add(struct symbols *symbols, struct symbol symbol);
struct operand parser_resolve(struct parser *parser, struct token name);

/* From a name without its dot, such as "u32". */
bool type_parse(struct token name, struct type *type);

/* Reads the operands that follow `mnemonic`, up to the semicolon. */
void decode(struct parser *parser, struct token mnemonic, struct instruction *instruction);
