/* Tokens, numbers and names. */
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "gpusim/ptx/parser.h"

void parser_fail(struct parser *parser, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    complain("line %u of the PTX: %s", parser->line, text);
    longjmp(parser->failure, 1);
}

bool token_is(struct token token, const char *text)
{
    return token.length > 0 && token.text[0] == text[0] &&
           !strncmp(token.text, text, token.length) && !text[token.length];
}

static bool starts_with(const struct parser *parser, const char *two)
{
    return parser->end - parser->at >= 2 && parser->at[0] == two[0] && parser->at[1] == two[1];
}

static void skip_space(struct parser *parser)
{
    enum { CODE, LINE_COMMENT, COMMENT } in = CODE;
    for (; parser->at < parser->end; parser->at++) {
        if (*parser->at == '\n') {
            parser->line++;
            in = in == COMMENT ? COMMENT : CODE;
        } else if (in == CODE && (starts_with(parser, "//") || starts_with(parser, "/*"))) {
            in = *++parser->at == '/' ? LINE_COMMENT : COMMENT;
        } else if (in == COMMENT && starts_with(parser, "*/")) {
            parser->at++;
            in = CODE;
        } else if (in == CODE && !isspace((unsigned char)*parser->at)) {
            return;
        }
    }
}

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c == '%' || c == '.';
}

struct token parser_take(struct parser *parser)
{
    struct token taken = parser->token;
    if (taken.text && taken.length == 0)
        parser_fail(parser, "the text ends too early");
    skip_space(parser);
    const char *start = parser->at;
    while (parser->at < parser->end && (is_in_word(*parser->at) || starts_with(parser, "::")))
        parser->at += *parser->at == ':' ? 2 : 1;
    if (parser->at == start && start < parser->end)
        parser->at++;
    parser->token = (struct token){start, parser->at - start};
    return taken;
}

bool parser_accept(struct parser *parser, const char *text)
{
    if (!token_is(parser->token, text))
        return false;
    parser_take(parser);
    return true;
}

void parser_expect(struct parser *parser, const char *text)
{
    if (!parser_accept(parser, text))
        parser_fail(parser, "expected '%s', not '%.*s'", text, TOKEN(parser->token));
}

uint64_t parser_number(struct parser *parser)
{
    bool negative = parser_accept(parser, "-");
    struct token token = parser_take(parser);
    char text[32], *end;
    snprintf(text, sizeof text, "%.*s", TOKEN(token));
    bool real = text[0] == '0' && text[1] && strchr("fFdD", text[1]);
    uint64_t value = real ? strtoull(text + 2, &end, 16) : strtoull(text, &end, 0);
    if (end == text || end[*end == 'U'] || (real && negative))
        parser_fail(parser, "the simulator cannot read '%s' as a number", text);
    return negative ? -value : value;
}

bool type_parse(struct token name, struct type *type)
{
    static const struct {
        const char *name;
        struct type type;
    } types[] = {
        {"pred", {UNSIGNED, 1}}, {"b8", {UNSIGNED, 8}},   {"b16", {UNSIGNED, 16}},
        {"b32", {UNSIGNED, 32}}, {"b64", {UNSIGNED, 64}}, {"u8", {UNSIGNED, 8}},
        {"u16", {UNSIGNED, 16}}, {"u32", {UNSIGNED, 32}}, {"u64", {UNSIGNED, 64}},
        {"s8", {SIGNED, 8}},     {"s16", {SIGNED, 16}},   {"s32", {SIGNED, 32}},
        {"s64", {SIGNED, 64}},   {"f16", {FLOAT, 16}},    {"f32", {FLOAT, 32}},
        {"f64", {FLOAT, 64}},    {"bf16", {BFLOAT, 16}},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (token_is(name, types[i].name)) {
            *type = types[i].type;
            return true;
        }
    return false;
}

void symbols_add(struct symbols *symbols, struct symbol symbol)
{
    symbols->at = reallocarray(symbols->at, round_up(symbols->count + 1, 256), sizeof symbol);
    if (!symbols->at)
        abort();
    symbols->at[symbols->count++] = symbol;
}

/* Which member of the symbol `name` is, or -1. */
static long member_of(const struct symbol *symbol, struct token name)
{
    int stem = symbol->name.length;
    if (name.length < stem || memcmp(name.text, symbol->name.text, stem) != 0)
        return -1;
    if (!symbol->family || name.length == stem)
        return !symbol->family && name.length == stem ? 0 : -1;
    long member = 0;
    for (int i = stem; i < name.length; i++) {
        member = 10 * member + (name.text[i] - '0');
        if (!isdigit((unsigned char)name.text[i]) || member >= symbol->family)
            return -1;
    }
    return member;
}

struct operand parser_resolve(struct parser *parser, struct token name)
{
    static const char *const fixed[FIXED_REGISTERS] = {
        "",        "_",        "%tid.x",   "%tid.y",   "%tid.z",    "%ntid.x",   "%ntid.y",
        "%ntid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z"};
    for (unsigned i = parser->scope.count; i-- > 0;) {
        const struct symbol *symbol = &parser->scope.at[i];
        long member = member_of(symbol, name);
        if (member >= 0)
            return (struct operand){symbol->value.reg + member, symbol->value.constant};
    }
    for (unsigned i = 0; i < FIXED_REGISTERS; i++)
        if (token_is(name, fixed[i]))
            return (struct operand){.reg = i};
    parser_fail(parser, "'%.*s' is not declared, or the simulator lacks it", TOKEN(name));
}
