/* Tests of the simulator itself. Those of its strictness run only there; the others hold for a real
 * driver too, and so show that the simulator is faithful. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#include "support/unit.h"

#define EXPECT(call, result) ck_assert_int_eq(call, CUDA_ERROR_##result)
#define SUCCEED(call) ck_assert_int_eq(call, CUDA_SUCCESS)

/* Makes the primary context of GPU 0 current. Returns whether it is a simulated one. */
bool start(void);

#define STRICT_TEST(name)          \
    static void name##_body(void); \
    UNIT_TEST(name)                \
    {                              \
        if (start())               \
            name##_body();         \
    }                              \
    static void name##_body(void)

CUdeviceptr allocate(size_t bytes);
unsigned read_word(CUdeviceptr address);
CUstream new_stream(unsigned flags);

/* A host function that returns once an atomic_bool is true. */
void wait_at(void *gate);

/* Collects standard error from now on, for check_said. */
void overhear(void);
void check_said(const char *text);
