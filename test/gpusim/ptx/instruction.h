/* A decoded instruction. Every register has 64 bits, and those above the width of the value in it
 * mean nothing: whoever reads it extends it by the type that the instruction names. */
#pragma once

#include "gpusim/ptx/ptx.h"

/* clang-format off */
enum opcode {
    /* Integers, bits and predicates */
    OP_MOV, OP_ADD, OP_SUB, OP_MUL, OP_MUL_HIGH, OP_DIV, OP_REM, OP_MIN, OP_MAX, OP_NEG, OP_ABS,
    OP_AND, OP_OR, OP_XOR, OP_NOT, OP_SHL, OP_SHR, OP_FUNNEL_LEFT, OP_FUNNEL_RIGHT, OP_BFE, OP_BFI,
    OP_PRMT, OP_POPC, OP_CLZ, OP_SETP, OP_SELP, OP_PACK, OP_UNPACK,
    /* Any numbers */
    OP_CVT, OP_FMA, OP_SQRT,
    /* Memory */
    OP_LOAD, OP_STORE, OP_ATOMIC, OP_FENCE,
    /* Control */
    OP_BRANCH, OP_BARRIER, OP_SHUFFLE, OP_SLEEP, OP_EXIT, OP_TRAP,
};
/* clang-format on */

struct type {
    enum __attribute__((packed)) { UNSIGNED, SIGNED, FLOAT, BFLOAT } kind;
    uint8_t bits;
};

enum space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_PARAMETER, SPACE_LOCAL };
enum scope { SCOPE_BLOCK, SCOPE_GPU, SCOPE_SYSTEM };

/* A comparison holds if its bit for the operands' relation is set. */
enum relation { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

enum rounding { ROUND_NEAREST, TO_NEAREST_INTEGER, TO_ZERO, TO_FLOOR, TO_CEILING };
enum atomic {
    ATOMIC_ADD,
    ATOMIC_EXCHANGE,
    ATOMIC_COMPARE,
    ATOMIC_AND,
    ATOMIC_OR,
    ATOMIC_MIN,
    ATOMIC_MAX,
    ATOMIC_INCREMENT
};
enum barrier { BARRIER_SYNC, BARRIER_AND, BARRIER_OR, BARRIER_COUNT };

/* Registers that every thread has. */
enum {
    REGISTER_ZERO,
    REGISTER_SINK,
    REGISTER_THREAD, /* x, y and z, as the next three */
    REGISTER_BLOCK_SIZE = REGISTER_THREAD + 3,
    REGISTER_BLOCK = REGISTER_BLOCK_SIZE + 3,
    REGISTER_GRID_SIZE = REGISTER_BLOCK + 3,
    FIXED_REGISTERS = REGISTER_GRID_SIZE + 3,
};

/* Where the other spaces appear among generic addresses: beyond any address of the host's. */
enum { SPACE_SHIFT = 60 };

/* A register plus a constant; so also a register, a constant or an address. */
struct operand {
    uint32_t reg;
    uint64_t constant;
};

/* Operands stand in PTX's order, except that a vector's elements come first, and an address, or the
 * whole that a vector is packed into, is operand WHOLE. */
enum { MAX_OPERANDS = 5, WHOLE = 4 };

struct instruction {
    uint8_t opcode;
    uint8_t mode; /* relations, a rounding, an atomic or a barrier */
    uint8_t space, scope;
    uint8_t count;   /* of a vector's elements */
    uint8_t written; /* a bit for each operand that is a result */
    bool strong;     /* an access that other threads may be polling */
    bool acquires, releases;
    bool real; /* arithmetic on floating-point numbers */
    bool begins_block;
    struct type type, source_type;
    bool skip_if; /* the guard has this value */
    uint32_t guard;
    unsigned line;
    struct operand operands[MAX_OPERANDS];
};

static inline uint64_t extend(uint64_t value, struct type type)
{
    unsigned spare = 64 - type.bits;
    return type.kind == SIGNED ? (uint64_t)((int64_t)(value << spare) >> spare)
                               : value << spare >> spare;
}

static inline enum relation compare(uint64_t a, uint64_t b, struct type type)
{
    a = extend(a, type);
    b = extend(b, type);
    if (a == b)
        return EQUAL;
    return (type.kind == SIGNED ? (int64_t)a < (int64_t)b : a < b) ? LESS : GREATER;
}

/* Renumbers the registers so that short-lived ones share their places. */
void registers_compact(struct kernel *kernel);

/* The results of instructions with `real` set, and of OP_CVT. */
uint64_t real_compute(const struct instruction *instruction, uint64_t a, uint64_t b, uint64_t c);
uint64_t real_convert(const struct instruction *instruction, uint64_t value);
