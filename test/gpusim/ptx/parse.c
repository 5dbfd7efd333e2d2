/* The structure of a module: its kernels, their declarations, scopes and labels. */
#include "gpusim/ptx/parser.h"

enum { MAX_REGISTERS = 1 << 24 };

struct variable {
    struct token name;
    unsigned bytes, alignment;
};

static struct type take_type(struct parser *parser)
{
    struct token word = parser_take(parser);
    struct type type;
    if (!type_parse((struct token){word.text + 1, word.length - 1}, &type))
        parser_fail(parser, "the simulator lacks the type '%.*s'", TOKEN(word));
    return type;
}

/* As in ".align 8 .b8 name[24]", or ".u64 .ptr .global .align 1 name". */
static struct variable take_variable(struct parser *parser)
{
    struct variable variable = {0};
    if (parser_accept(parser, ".align"))
        variable.alignment = parser_number(parser);
    variable.bytes = take_type(parser).bits / 8;
    variable.alignment = MAX(variable.alignment, MAX(variable.bytes, 1));
    if (parser_accept(parser, ".ptr"))
        parser_accept(parser, ".global");
    if (parser_accept(parser, ".align"))
        parser_number(parser);
    variable.name = parser_take(parser);
    if (parser_accept(parser, "[")) {
        variable.bytes *= parser_number(parser);
        parser_expect(parser, "]");
    }
    return variable;
}

/* Gives the variable the next place in a space of which `*used` bytes are taken. */
static unsigned place(struct parser *parser, struct variable variable, unsigned *used,
                      unsigned limit)
{
    size_t offset = round_up(*used, variable.alignment);
    if (offset + variable.bytes > limit)
        parser_fail(parser, "'%.*s' does not fit in %u bytes", TOKEN(variable.name), limit);
    *used = offset + variable.bytes;
    symbols_add(&parser->scope, (struct symbol){variable.name, .value.constant = offset});
    return offset;
}

static void parse_parameter(struct parser *parser, struct kernel *kernel)
{
    parser_expect(parser, ".param");
    if (kernel->parameter_count == MAX_PARAMETERS)
        parser_fail(parser, "the simulator takes at most %d parameters", MAX_PARAMETERS);
    struct variable variable = take_variable(parser);
    kernel->parameters[kernel->parameter_count].bytes = variable.bytes;
    kernel->parameters[kernel->parameter_count++].offset =
        place(parser, variable, &kernel->parameter_bytes, MAX_PARAMETER_BYTES);
}

static void parse_registers(struct parser *parser, struct kernel *kernel)
{
    take_type(parser);
    do {
        struct symbol symbol = {parser_take(parser), .value.reg = kernel->register_count};
        if (parser_accept(parser, "<")) {
            symbol.family = parser_number(parser);
            parser_expect(parser, ">");
        }
        if (MAX(symbol.family, 1) > MAX_REGISTERS - kernel->register_count)
            parser_fail(parser, "there are too many registers");
        kernel->register_count += MAX(symbol.family, 1);
        symbols_add(&parser->scope, symbol);
    } while (parser_accept(parser, ","));
    parser_expect(parser, ";");
}

/* For the directives that end with their line. */
static void skip_line(struct parser *parser)
{
    for (unsigned line = parser->line; parser->token.length && parser->line == line;)
        parser_take(parser);
}

static struct instruction *add_instruction(struct kernel *kernel, struct instruction instruction)
{
    if (kernel->instruction_count % 1024 == 0)
        kernel->code =
            reallocarray(kernel->code, kernel->instruction_count + 1024, sizeof instruction);
    if (!kernel->code)
        abort();
    kernel->code[kernel->instruction_count] = instruction;
    return &kernel->code[kernel->instruction_count++];
}

/* Takes out the Nth fence, barrier, acquire or release that this process loads. */
static void weaken_if_asked(const struct kernel *kernel, struct instruction *instruction,
                            struct token mnemonic)
{
    static unsigned long long seen;
    bool is_barrier = instruction->opcode == OP_BARRIER;
    if (!(is_barrier || instruction->acquires || instruction->releases) ||
        ++seen != setting("GPUSIM_WEAKEN", 0))
        return;
    complain("weakened %.*s in %s, on line %u of the PTX", TOKEN(mnemonic), kernel->name,
             instruction->line);
    instruction->acquires = instruction->releases = false;
    if (is_barrier) {
        instruction->opcode = OP_MOV; /* a vote of one */
        if (instruction->mode == BARRIER_SYNC)
            instruction->operands[0].reg = REGISTER_SINK;
    }
}

static void parse_instruction_or_label(struct parser *parser, struct kernel *kernel)
{
    struct instruction instruction = {
        .guard = REGISTER_ZERO, .skip_if = true, .line = parser->line};
    if (parser_accept(parser, "@")) {
        instruction.skip_if = parser_accept(parser, "!");
        instruction.guard = parser_resolve(parser, parser_take(parser)).reg;
    }
    struct token word = parser_take(parser);
    if (parser_accept(parser, ":")) {
        symbols_add(&parser->labels,
                    (struct symbol){word, .value.constant = kernel->instruction_count});
        return;
    }
    decode(parser, word, &instruction);
    parser_expect(parser, ";");
    weaken_if_asked(kernel, &instruction, word);
    add_instruction(kernel, instruction);
}

static void parse_scope(struct parser *parser, struct kernel *kernel)
{
    unsigned outer = parser->scope.count;
    parser_expect(parser, "{");
    while (!parser_accept(parser, "}")) {
        if (token_is(parser->token, "{")) {
            parse_scope(parser, kernel);
        } else if (parser_accept(parser, ".reg")) {
            parse_registers(parser, kernel);
        } else if (parser_accept(parser, ".shared")) {
            place(parser, take_variable(parser), &kernel->shared_bytes, MAX_SHARED_BYTES);
            parser_expect(parser, ";");
        } else if (parser_accept(parser, ".local")) {
            place(parser, take_variable(parser), &kernel->local_bytes, MAX_LOCAL_BYTES);
            parser_expect(parser, ";");
        } else if (token_is(parser->token, ".pragma") || token_is(parser->token, ".loc")) {
            skip_line(parser);
        } else {
            parse_instruction_or_label(parser, kernel);
        }
    }
    parser->scope.count = outer;
}

static const struct symbol *find_label(struct parser *parser, struct token name)
{
    const struct symbol *found = NULL;
    for (unsigned i = 0; i < parser->labels.count; i++) {
        const struct symbol *label = &parser->labels.at[i];
        if (label->name.length != name.length ||
            memcmp(label->name.text, name.text, name.length) != 0)
            continue;
        if (found)
            parser_fail(parser, "the simulator lacks scopes for labels, such as '%.*s'",
                        TOKEN(name));
        found = label;
    }
    if (!found)
        parser_fail(parser, "there is no label '%.*s'", TOKEN(name));
    return found;
}

static void resolve_jumps(struct parser *parser, struct kernel *kernel)
{
    for (unsigned i = 0; i < parser->jumps.count; i++) {
        const struct symbol *jump = &parser->jumps.at[i];
        uint64_t target = find_label(parser, jump->name)->value.constant;
        kernel->code[jump->value.constant].operands[0].constant = target;
        kernel->code[target].begins_block = true;
    }
}

static void parse_limits(struct parser *parser, struct kernel *kernel)
{
    for (;;) {
        if (parser_accept(parser, ".maxntid")) {
            uint64_t threads = parser_number(parser);
            while (parser_accept(parser, ","))
                threads *= parser_number(parser);
            kernel->max_threads = MIN(threads, MAX_BLOCK_THREADS);
        } else if (parser_accept(parser, ".minnctapersm") || parser_accept(parser, ".maxnreg")) {
            parser_number(parser);
        } else {
            return;
        }
    }
}

static void parse_kernel(struct parser *parser)
{
    struct token name = parser_take(parser);
    struct kernel *kernel = sim_new(1, sizeof *kernel);
    kernel->name = memcpy(sim_new(name.length + 1, 1), name.text, name.length);
    kernel->max_threads = MAX_BLOCK_THREADS;
    kernel->register_count = FIXED_REGISTERS;
    kernel->next = parser->kernels;
    parser->kernels = kernel;
    parser->scope.count = parser->labels.count = parser->jumps.count = 0;

    if (parser_accept(parser, "(") && !parser_accept(parser, ")")) {
        do
            parse_parameter(parser, kernel);
        while (parser_accept(parser, ","));
        parser_expect(parser, ")");
    }
    parse_limits(parser, kernel);
    parse_scope(parser, kernel);
    add_instruction(kernel, (struct instruction){.opcode = OP_EXIT, .skip_if = true});
    resolve_jumps(parser, kernel);
    registers_compact(kernel);
}

static bool parse_module(struct parser *parser)
{
    if (setjmp(parser->failure))
        return false;
    parser_take(parser);
    parser_expect(parser, ".version");
    parser_take(parser);
    while (parser->token.length) {
        if (parser_accept(parser, ".target"))
            parser_take(parser);
        else if (parser_accept(parser, ".address_size"))
            parser_expect(parser, "64");
        else if (token_is(parser->token, ".file"))
            skip_line(parser);
        else if (parser_accept(parser, ".entry"))
            parse_kernel(parser);
        else if (!parser_accept(parser, ".visible") && !parser_accept(parser, ".weak"))
            parser_fail(parser, "the simulator lacks '%.*s' outside a kernel",
                        TOKEN(parser->token));
    }
    return true;
}

CUresult ptx_parse(const char *text, size_t length, struct kernel **kernels)
{
    struct parser parser = {.at = text, .end = text + length, .line = 1};
    bool parsed = parse_module(&parser);
    free(parser.scope.at);
    free(parser.labels.at);
    free(parser.jumps.at);
    if (!parsed) {
        ptx_free(parser.kernels);
        return CUDA_ERROR_INVALID_PTX;
    }
    *kernels = parser.kernels;
    return CUDA_SUCCESS;
}

void ptx_free(struct kernel *kernels)
{
    for (struct kernel *next; kernels; kernels = next) {
        next = kernels->next;
        free(kernels->name);
        free(kernels->code);
        free(kernels);
    }
}
