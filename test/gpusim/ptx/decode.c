/* From an instruction's text to a struct instruction. Each modifier must be understood: one that
 * was ignored could change the result. */
#include <ctype.h>

#include "gpusim/ptx/parser.h"

enum { MAX_MODIFIERS = 8, NONE = -1 };

struct decoder {
    struct parser *parser;
    struct token mnemonic;
    struct token modifiers[MAX_MODIFIERS]; /* those not yet understood */
    int modifier_count;
    struct instruction *out;
};

static _Noreturn void lack(const struct decoder *decoder)
{
    parser_fail(decoder->parser, "the simulator lacks '%.*s'", TOKEN(decoder->mnemonic));
}

static void drop_modifier(struct decoder *decoder, int index)
{
    decoder->modifier_count--;
    memmove(&decoder->modifiers[index], &decoder->modifiers[index + 1],
            (decoder->modifier_count - index) * sizeof(struct token));
}

/* Takes a modifier that is one of `words`, and returns its index there, or NONE. */
static int take_one_of(struct decoder *decoder, const char *const *words)
{
    for (int i = 0; i < decoder->modifier_count; i++)
        for (int word = 0; words[word]; word++)
            if (token_is(decoder->modifiers[i], words[word])) {
                drop_modifier(decoder, i);
                return word;
            }
    return NONE;
}

#define WHICH(decoder, ...) take_one_of(decoder, (const char *const[]){__VA_ARGS__, NULL})
#define HAS(decoder, ...) (WHICH(decoder, __VA_ARGS__) != NONE)

static int needed(const struct decoder *decoder, int choice)
{
    if (choice == NONE)
        lack(decoder);
    return choice;
}

static struct type take_type(struct decoder *decoder)
{
    struct type type;
    for (int i = 0; i < decoder->modifier_count; i++)
        if (type_parse(decoder->modifiers[i], &type)) {
            drop_modifier(decoder, i);
            return type;
        }
    lack(decoder);
}

/* Operands */

static struct operand read_value(struct parser *parser)
{
    if (token_is(parser->token, "-") ||
        (parser->token.length && isdigit((unsigned char)parser->token.text[0])))
        return (struct operand){.constant = parser_number(parser)};
    struct operand operand = parser_resolve(parser, parser_take(parser));
    if (parser_accept(parser, "+"))
        operand.constant += parser_number(parser);
    return operand;
}

static void read_operand(struct decoder *decoder, int index, bool written)
{
    struct operand operand = decoder->out->operands[index] = read_value(decoder->parser);
    if (written && operand.reg != REGISTER_SINK && operand.reg < FIXED_REGISTERS)
        parser_fail(decoder->parser, "the result of '%.*s' needs a register",
                    TOKEN(decoder->mnemonic));
    decoder->out->written |= written << index;
}

static void read_sources(struct decoder *decoder, int first, int count)
{
    for (int i = first; i < first + count; i++) {
        parser_expect(decoder->parser, ",");
        read_operand(decoder, i, false);
    }
}

static void read_result_and_sources(struct decoder *decoder, int sources)
{
    read_operand(decoder, 0, true);
    read_sources(decoder, 1, sources);
}

/* One value, or several in braces. Returns how many. */
static int read_vector(struct decoder *decoder, bool written)
{
    bool braces = parser_accept(decoder->parser, "{");
    int count = 0;
    do
        read_operand(decoder, count++, written);
    while (braces && count < WHOLE && parser_accept(decoder->parser, ","));
    if (braces)
        parser_expect(decoder->parser, "}");
    return count;
}

static void read_address(struct decoder *decoder)
{
    parser_expect(decoder->parser, "[");
    read_operand(decoder, WHOLE, false);
    parser_expect(decoder->parser, "]");
}

/* Instructions. Each function gets the number of source operands from the table. */

static void decode_bits(struct decoder *decoder, int sources)
{
    decoder->out->type = take_type(decoder);
    read_result_and_sources(decoder, sources);
}

static void decode_arithmetic(struct decoder *decoder, int sources)
{
    struct instruction *out = decoder->out;
    decode_bits(decoder, sources);
    out->real = out->type.kind >= FLOAT;
    if (out->real)
        WHICH(decoder, "rn");
    else if (out->opcode == OP_FMA || out->opcode == OP_SQRT)
        lack(decoder);
}

/* OP_MUL adds its third source, which is zero for `mul`. */
static void decode_multiply(struct decoder *decoder, int sources)
{
    struct instruction *out = decoder->out;
    decode_arithmetic(decoder, sources);
    if (out->real)
        out->opcode = sources == 3 ? OP_FMA : OP_MUL;
    else if (needed(decoder, WHICH(decoder, "hi", "lo", "wide")) == 0)
        out->opcode = OP_MUL_HIGH;
}

static void decode_funnel(struct decoder *decoder, int sources)
{
    decoder->out->opcode += needed(decoder, WHICH(decoder, "l", "r"));
    needed(decoder, WHICH(decoder, "wrap"));
    decode_bits(decoder, sources);
}

static void decode_compare(struct decoder *decoder, int sources)
{
    /* In the order of their sets of relations, from LESS on. */
    int set = WHICH(decoder, "lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu",
                    "gtu", "neu", "geu");
    if (set == NONE)
        set = needed(decoder, WHICH(decoder, "lo", "", "ls", "hi", "", "hs"));
    decoder->out->mode = set + 1;
    decode_arithmetic(decoder, sources);
}

static void decode_move(struct decoder *decoder, int sources)
{
    struct instruction *out = decoder->out;
    out->type = take_type(decoder);
    if (token_is(decoder->parser->token, "{")) {
        out->opcode = OP_UNPACK;
        out->count = read_vector(decoder, true);
        read_sources(decoder, WHOLE, sources);
        return;
    }
    read_operand(decoder, 0, true);
    parser_expect(decoder->parser, ",");
    if (!token_is(decoder->parser->token, "{")) {
        read_operand(decoder, 1, false);
        return;
    }
    out->opcode = OP_PACK;
    out->operands[WHOLE] = out->operands[0];
    out->written = 1 << WHOLE;
    out->count = read_vector(decoder, false);
}

static void decode_convert(struct decoder *decoder, int sources)
{
    struct instruction *out = decoder->out;
    int rounding = WHICH(decoder, "rn", "rni", "rzi", "rmi", "rpi");
    out->mode = rounding == NONE ? ROUND_NEAREST : rounding;
    decode_bits(decoder, sources);
    out->source_type = take_type(decoder);
}

static void decode_convert_address(struct decoder *decoder, int sources)
{
    bool from_generic = HAS(decoder, "to");
    uint64_t space = 1 + needed(decoder, WHICH(decoder, "global", "shared", "param", "local"));
    decode_bits(decoder, sources);
    if (space != SPACE_GLOBAL)
        decoder->out->operands[2].constant = (from_generic ? -space : space) << SPACE_SHIFT;
}

/* Returns whether there was an ordering among the modifiers. */
static bool take_ordering(struct decoder *decoder, enum scope otherwise)
{
    enum { RELAXED, ACQUIRE, RELEASE, BOTH };
    struct instruction *out = decoder->out;
    int order = WHICH(decoder, "relaxed", "acquire", "release", "acq_rel", "sc");
    int scope = HAS(decoder, "gl") ? SCOPE_GPU : WHICH(decoder, "cta", "gpu", "sys");
    out->acquires = order == ACQUIRE || order >= BOTH;
    out->releases = order >= RELEASE;
    out->scope = scope == NONE ? (int)otherwise : scope;
    return order != NONE;
}

static void take_access_modifiers(struct decoder *decoder)
{
    struct instruction *out = decoder->out;
    bool atomic = out->opcode == OP_ATOMIC;
    out->space = 1 + WHICH(decoder, "global", "shared", "param", "local");
    out->strong = take_ordering(decoder, atomic ? SCOPE_GPU : SCOPE_SYSTEM) || atomic ||
                  HAS(decoder, "volatile");
    WHICH(decoder, "ca", "cg", "cs", "cv", "lu", "wb", "wt", "weak");
    WHICH(decoder, "nc");
    out->count = 1 << (1 + WHICH(decoder, "v2", "v4"));
    out->type = take_type(decoder);
    if (out->type.bits < 8 || out->count * out->type.bits > 128 ||
        (out->space == SPACE_PARAMETER && out->opcode != OP_LOAD))
        lack(decoder);
}

static void decode_access(struct decoder *decoder, int sources)
{
    take_access_modifiers(decoder);
    int count = 0;
    if (sources == 0) {
        count = read_vector(decoder, true);
        parser_expect(decoder->parser, ",");
    }
    read_address(decoder);
    if (sources == 1) {
        parser_expect(decoder->parser, ",");
        count = read_vector(decoder, false);
    }
    if (count != decoder->out->count)
        parser_fail(decoder->parser, "'%.*s' is given %d values", TOKEN(decoder->mnemonic), count);
}

static void decode_atomic(struct decoder *decoder, int results)
{
    struct instruction *out = decoder->out;
    take_access_modifiers(decoder);
    out->mode =
        needed(decoder, WHICH(decoder, "add", "exch", "cas", "and", "or", "min", "max", "inc"));
    if (out->type.bits < 32 || out->count > 1)
        lack(decoder);
    out->operands[0].reg = REGISTER_SINK;
    if (results) {
        read_operand(decoder, 0, true);
        parser_expect(decoder->parser, ",");
    }
    read_address(decoder);
    read_sources(decoder, 1, out->mode == ATOMIC_COMPARE ? 2 : 1);
}

static void decode_branch(struct decoder *decoder, int sources)
{
    (void)sources;
    struct parser *parser = decoder->parser;
    WHICH(decoder, "uni");
    symbols_add(
        &parser->jumps,
        (struct symbol){parser_take(parser), .value.constant = parser->kernels->instruction_count});
}

/* Only barrier 0, for the whole block. */
static void decode_barrier(struct decoder *decoder, int sources)
{
    WHICH(decoder, "cta");
    WHICH(decoder, "aligned");
    bool reduces = needed(decoder, WHICH(decoder, "sync", "red"));
    if (reduces) {
        decoder->out->mode = BARRIER_AND + needed(decoder, WHICH(decoder, "and", "or", "popc"));
        take_type(decoder);
        read_operand(decoder, 0, true);
        parser_expect(decoder->parser, ",");
    }
    if (!parser_accept(decoder->parser, "0"))
        parser_fail(decoder->parser, "the simulator lacks barriers other than 0");
    if (reduces)
        read_sources(decoder, 1, sources);
}

/* Only by index, in a whole warp. The optional predicate is then always true, and must be unused.
 */
static void decode_shuffle(struct decoder *decoder, int sources)
{
    needed(decoder, WHICH(decoder, "sync"));
    needed(decoder, WHICH(decoder, "idx"));
    decoder->out->type = take_type(decoder);
    read_operand(decoder, 0, true);
    if (parser_accept(decoder->parser, "|"))
        parser_take(decoder->parser);
    read_sources(decoder, 1, sources);
}

static void decode_fence(struct decoder *decoder, int sources)
{
    (void)sources;
    if (!take_ordering(decoder, SCOPE_SYSTEM))
        decoder->out->acquires = decoder->out->releases = true;
}

static void decode_plain(struct decoder *decoder, int sources)
{
    if (sources) {
        take_type(decoder);
        read_operand(decoder, 1, false);
    }
}

static const struct form {
    const char *name;
    enum opcode opcode;
    void (*decode)(struct decoder *decoder, int sources);
    int sources;
} forms[] = {
    {"mov", OP_MOV, decode_move, 1},
    {"cvt", OP_CVT, decode_convert, 1},
    {"cvta", OP_ADD, decode_convert_address, 1},
    {"add", OP_ADD, decode_arithmetic, 2},
    {"sub", OP_SUB, decode_arithmetic, 2},
    {"mul", OP_MUL, decode_multiply, 2},
    {"mad", OP_MUL, decode_multiply, 3},
    {"fma", OP_FMA, decode_arithmetic, 3},
    {"div", OP_DIV, decode_arithmetic, 2},
    {"rem", OP_REM, decode_bits, 2},
    {"sqrt", OP_SQRT, decode_arithmetic, 1},
    {"min", OP_MIN, decode_arithmetic, 2},
    {"max", OP_MAX, decode_arithmetic, 2},
    {"neg", OP_NEG, decode_arithmetic, 1},
    {"abs", OP_ABS, decode_arithmetic, 1},
    {"and", OP_AND, decode_bits, 2},
    {"or", OP_OR, decode_bits, 2},
    {"xor", OP_XOR, decode_bits, 2},
    {"not", OP_NOT, decode_bits, 1},
    {"shl", OP_SHL, decode_bits, 2},
    {"shr", OP_SHR, decode_bits, 2},
    {"shf", OP_FUNNEL_LEFT, decode_funnel, 3},
    {"bfe", OP_BFE, decode_bits, 3},
    {"bfi", OP_BFI, decode_bits, 4},
    {"prmt", OP_PRMT, decode_bits, 3},
    {"popc", OP_POPC, decode_bits, 1},
    {"clz", OP_CLZ, decode_bits, 1},
    {"setp", OP_SETP, decode_compare, 2},
    {"selp", OP_SELP, decode_bits, 3},
    {"ld", OP_LOAD, decode_access, 0},
    {"st", OP_STORE, decode_access, 1},
    {"atom", OP_ATOMIC, decode_atomic, 1},
    {"red", OP_ATOMIC, decode_atomic, 0},
    {"fence", OP_FENCE, decode_fence, 0},
    {"membar", OP_FENCE, decode_fence, 0},
    {"bra", OP_BRANCH, decode_branch, 0},
    {"bar", OP_BARRIER, decode_barrier, 1},
    {"barrier", OP_BARRIER, decode_barrier, 1},
    {"shfl", OP_SHUFFLE, decode_shuffle, 4},
    {"nanosleep", OP_SLEEP, decode_plain, 1},
    {"ret", OP_EXIT, decode_plain, 0},
    {"exit", OP_EXIT, decode_plain, 0},
    {"trap", OP_TRAP, decode_plain, 0},
};

/* Returns the name before the first dot. */
static struct token split_mnemonic(struct decoder *decoder)
{
    struct token name = decoder->mnemonic;
    for (const char *dot; (dot = memrchr(name.text, '.', name.length));) {
        if (decoder->modifier_count == MAX_MODIFIERS)
            lack(decoder);
        memmove(&decoder->modifiers[1], &decoder->modifiers[0],
                decoder->modifier_count++ * sizeof(struct token));
        decoder->modifiers[0] = (struct token){dot + 1, name.text + name.length - (dot + 1)};
        name.length = dot - name.text;
    }
    return name;
}

void decode(struct parser *parser, struct token mnemonic, struct instruction *instruction)
{
    struct decoder decoder = {.parser = parser, .mnemonic = mnemonic, .out = instruction};
    struct token name = split_mnemonic(&decoder);
    const struct form *form = forms;
    while (!token_is(name, form->name))
        if (++form == forms + COUNT_OF(forms))
            lack(&decoder);
    instruction->opcode = form->opcode;
    form->decode(&decoder, form->sources);
    if (decoder.modifier_count > 0)
        lack(&decoder);
}
