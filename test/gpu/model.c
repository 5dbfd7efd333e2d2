#include "gpu/model.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "gpu/device.h"
#include "support/random.h"

enum { GUARD_BYTES = 64, GUARD = 0x5a };

size_t number_bytes(enum number number)
{
    static const size_t bytes[NUMBERS] = {1, 1, 2, 2, 4, 4, 8, 8, 1, 1, 2, 2, 4, 8};
    return bytes[number];
}

static uint64_t random_input(const struct example *example, int rank, size_t index)
{
    uint64_t state =
        random_seed() + example->count * 1000003 + ((uint64_t)rank << 48) + (index << 16);
    return random_next(&state);
}

static __int128 wrap(uint64_t bits, enum number number)
{
    int spare = 64 - 8 * (int)number_bytes(number);
    bool is_signed = number % 2 == INT8;
    return is_signed ? (__int128)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}

/* Factors are odd, or else most narrow products would be 0. */
static __int128 integer_input(const struct example *example, int rank, size_t index)
{
    return wrap(random_input(example, rank, index) | (example->operation == PRODUCT),
                example->number);
}

/* Sums and products of up to 12 of these are exact in every format; in those of 8 bits, of 8. */
static double real_input(const struct example *example, int rank, size_t index)
{
    static const double special[] = {0.0, -0.0, 0.0, -0.0, 0.0, -0.0, INFINITY, -INFINITY, NAN};
    static const double plain[] = {0.5, 1, 2, -0.5, -1, -2};
    uint64_t bits = random_input(example, rank, index);
    if (index % 7 == 5)
        return example->number == FLOAT8_E4M3 && isinf(special[bits % 9]) ? 0 : special[bits % 9];
    if (example->number < FLOAT16)
        return (bits % 2 ? 1 : -1) * (example->operation == PRODUCT && bits & 2 ? 2 : 1);
    return plain[bits % 6] * (rank == 0 ? 1 + (bits >> 8) % 7 : 1);
}

static uint64_t real_bits(double value, enum number number)
{
    if (number == FLOAT64) {
        uint64_t bits;
        memcpy(&bits, &(double){isnan(value) ? NAN : value}, sizeof bits);
        return bits;
    }
    /* To the nearest, and ties to even. Nothing here is subnormal, or overflows. */
    static const int all_digits[] = {[FLOAT8_E4M3] = 4, 3, 11, 8, 24};
    int digits = all_digits[number], power = 0;
    if (isfinite(value)) {
        double fraction = frexp(value, &power);
        value = ldexp(nearbyint(ldexp(fraction, digits)), power - digits);
    }
    uint32_t bits;
    memcpy(&bits, &(float){isnan(value) ? NAN : (float)value}, sizeof bits);
    if (number == FLOAT8_E4M3)
        return isnan(value) ? 0x7f
                            : (bits >> 24 & 0x80) |
                                  (value == 0 ? 0 : ((bits >> 20) - ((127 - 7) << 3)) & 0x7f);
    if (number > FLOAT16)
        return number == FLOAT32 ? bits : bits >> 16;
    uint32_t exponent = value == 0 ? 0 : isfinite(value) ? (bits >> 23 & 0xff) - 127 + 15 : 31;
    uint32_t half = (bits >> 16 & 0x8000) | exponent << 10 | (bits >> 13 & 0x3ff);
    return number == FLOAT16 ? half : half >> 8;
}

static double reduce_reals(enum operation operation, double a, double b)
{
    if (operation == SUM || operation == PRODUCT || isnan(a) || isnan(b))
        return operation == SUM ? a + b : a * b;
    bool a_is_less = a < b || (a == b && signbit(a));
    return a_is_less == (operation == LEAST) ? a : b;
}

static __int128 reduce_integers(enum operation operation, __int128 a, __int128 b)
{
    if (operation == SUM || operation == PRODUCT)
        return operation == SUM ? (uint64_t)a + (uint64_t)b : (uint64_t)a * (uint64_t)b;
    return (a < b) == (operation == LEAST) ? a : b;
}

static uint64_t input_at(const struct example *example, int rank, size_t index)
{
    if (example->number >= FLOAT8_E4M3)
        return real_bits(real_input(example, rank, index), example->number);
    return (uint64_t)integer_input(example, rank, index);
}

static int factor_of(const struct example *example, int rank)
{
    return !example->scaled ? 1 : rank == 0 ? 2 : rank % 2 ? -1 : 1;
}

uint64_t example_factor(const struct example *example, int rank)
{
    int factor = factor_of(example, rank);
    return example->number >= FLOAT8_E4M3 ? real_bits(factor, example->number) : (uint64_t)factor;
}

static uint64_t fold(const struct example *example, int ranks, size_t index)
{
    enum operation operation = example->operation == AVERAGE ? SUM : example->operation;
    int divisor = example->operation == AVERAGE ? ranks : 1;
    if (example->number >= FLOAT8_E4M3) {
        double value = factor_of(example, 0) * real_input(example, 0, index);
        for (int rank = 1; rank < ranks; rank++)
            value = reduce_reals(operation, value,
                                 factor_of(example, rank) * real_input(example, rank, index));
        return real_bits(value / divisor, example->number);
    }
    __int128 value = factor_of(example, 0) * integer_input(example, 0, index);
    for (int rank = 1; rank < ranks; rank++)
        value = reduce_integers(operation, value,
                                factor_of(example, rank) * integer_input(example, rank, index));
    return (uint64_t)(wrap((uint64_t)value, example->number) / divisor);
}

/* One rank's view of an example. */
struct part {
    const struct example *example;
    int rank, ranks;
};

static uint64_t output_at(struct part part, size_t index)
{
    const struct example *example = part.example;
    size_t count = example->count, own = part.rank * count;
    switch (example->collective) {
    case BCAST:
        return input_at(example, example->root, index);
    case ALLGATHER:
        return input_at(example, (int)(index / count), index % count);
    case ALLTOALL:
        return input_at(example, (int)(index / count), own + index % count);
    case REDUCE_SCATTER:
        return fold(example, part.ranks, own + index);
    default:
        return fold(example, part.ranks, index);
    }
}

static size_t input_count(struct part part)
{
    enum collective collective = part.example->collective;
    return part.example->count *
           (collective == ALLTOALL || collective == REDUCE_SCATTER ? part.ranks : 1);
}

static size_t output_count(struct part part)
{
    enum collective collective = part.example->collective;
    if (collective == REDUCE && part.rank != part.example->root)
        return 0;
    return part.example->count *
           (collective == ALLTOALL || collective == ALLGATHER ? part.ranks : 1);
}

bool example_is_in_place(const struct example *example, int rank)
{
    return example->collective == BCAST ||
           (example->in_place && (example->collective != REDUCE || rank == example->root));
}

/* A whole allocation, with the data at `start`. */
struct image {
    size_t start, bytes;
    bool on_host;
    unsigned char *content;
};

static struct image blank_image(size_t start, size_t bytes, bool on_host)
{
    unsigned char *content = malloc(start + bytes);
    if (!content)
        abort();
    return (struct image){start, start + bytes, on_host, memset(content, GUARD, start + bytes)};
}

static void put(struct part part, struct image image, size_t index, uint64_t value)
{
    size_t width = number_bytes(part.example->number);
    memcpy(image.content + image.start + index * width, &value, width);
}

static struct image with_input(struct part part, struct image image, size_t first)
{
    for (size_t i = 0; i < input_count(part); i++)
        put(part, image, first + i, input_at(part.example, part.rank, i));
    return image;
}

static struct image input_image(struct part part)
{
    const struct example *example = part.example;
    size_t bytes = input_count(part) * number_bytes(example->number);
    return with_input(part, blank_image(example->input_offset, bytes, example->host_input), 0);
}

/* As it is before the call. */
static struct image output_image(struct part part)
{
    const struct example *example = part.example;
    bool in_place = example_is_in_place(example, part.rank);
    size_t count = output_count(part);
    if (in_place && count < input_count(part))
        count = input_count(part);
    struct image image =
        blank_image(GUARD_BYTES + example->output_offset,
                    count * number_bytes(example->number) + GUARD_BYTES, example->host_output);
    size_t own_block = example->collective == ALLGATHER ? part.rank * example->count : 0;
    return in_place ? with_input(part, image, own_block) : image;
}

static char *allocate(struct image image)
{
    if (image.on_host)
        return (char *)image.content + image.start;
    char *address = device_new(image.content, image.bytes);
    free(image.content);
    return address + image.start;
}

struct buffers example_prepare(const struct example *example, int rank, int ranks)
{
    struct part part = {example, rank, ranks};
    char *output = allocate(output_image(part));
    return (struct buffers){
        example_is_in_place(example, rank) ? output : allocate(input_image(part)), output};
}

static void check_and_free(const struct example *example, const char *name, int rank, char *data,
                           struct image image)
{
    unsigned char *expected = image.content;
    unsigned char *found = (unsigned char *)data - image.start;
    if (!image.on_host) {
        found = malloc(image.bytes);
        device_read(found, data - image.start, image.bytes);
        device_free(data - image.start);
    }
    for (size_t i = 0; i < image.bytes; i++)
        if (found[i] != expected[i]) {
            fprintf(stderr,
                    "rank %d, collective %d, number %d, operation %d, count %zu, offsets %zu and "
                    "%zu, in place %d: "
                    "byte %td of the %s is %#x, not %#x\n",
                    rank, example->collective, example->number, example->operation, example->count,
                    example->input_offset, example->output_offset, example->in_place,
                    (ptrdiff_t)(i - image.start), name, found[i], expected[i]);
            exit(1);
        }
    free(found);
    free(expected);
}

void example_check(const struct example *example, struct buffers buffers, int rank, int ranks)
{
    struct part part = {example, rank, ranks};
    struct image output = output_image(part);
    for (size_t i = 0; i < output_count(part); i++)
        put(part, output, i, output_at(part, i));
    check_and_free(example, "output", rank, buffers.output, output);
    if (!example_is_in_place(example, rank))
        check_and_free(example, "input", rank, buffers.input, input_image(part));
}
