/* The interpreter, on small kernels. Expected values are from the PTX manual. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/compiler.h"
#include "gpusim/checks/checks.h"

/* Around `body`, a kernel with the address of its argument in %out, and its thread in %t. */
static CUresult load(const char *body, CUfunction *function)
{
    char text[4096];
    snprintf(text, sizeof text,
             ".version 7.8\n.target sm_80\n.address_size 64\n"
             ".visible .entry check(.param .u64 out) {\n"
             ".reg .pred %%p; .reg .b16 %%h<3>; .reg .b32 %%t, %%r<3>; .reg .b64 %%out, %%d<3>;\n"
             ".shared .align 4 .b8 words[256];\n"
             "ld.param.u64 %%out, [out]; mov.u32 %%t, %%tid.x;\n%s\nret; }\n",
             body);
    CUmodule module;
    CUresult result = cuModuleLoadData(&module, text);
    return result != CUDA_SUCCESS ? result : cuModuleGetFunction(function, module, "check");
}

static CUresult run(const char *body, unsigned blocks, unsigned threads, CUdeviceptr out)
{
    CUfunction function;
    ck_assert_msg(load(body, &function) == CUDA_SUCCESS, "cannot load: %s", body);
    SUCCEED(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, NULL, (void *[]){&out}, NULL));
    return cuCtxSynchronize();
}

UNIT_TEST(instructions_give_the_manuals_results)
{
    static const struct {
        const char *code; /* leaves its result in %r0 */
        uint32_t result;
    } rows[] = {
        {"mad.lo.s32 %r0, -3, 5, 1;", -14},
        {"mul.hi.s32 %r0, -2, 0x40000000;", -1},
        {"mul.hi.u32 %r0, -2, 0x40000000;", 0x3fffffff},
        {"mul.wide.s32 %d0, -2, 0x7fffffff; mov.b64 {%r1, %r0}, %d0;", -1},
        {"div.s32 %r0, -7, 2;", -3},
        {"rem.u32 %r0, -1, 10;", 5},
        {"min.s32 %r0, -1, 1;", -1},
        {"min.u32 %r0, -1, 1;", 1},
        {"abs.s32 %r0, -9;", 9},
        {"shr.s32 %r0, 0x80000000, 40;", -1},
        {"add.u32 %r1, -1, 3; shr.u32 %r0, %r1, 1;", 1},
        {"shl.b32 %r0, 1, 32;", 0},
        {"shf.l.wrap.b32 %r0, 0x12345678, 0x9abcdef0, 40;", 0xbcdef012},
        {"shf.r.wrap.b32 %r0, 0x12345678, 0x9abcdef0, 8;", 0xf0123456},
        {"bfe.s32 %r0, 0x00000f80, 4, 8;", -8},
        {"bfi.b32 %r0, 0xabc, 0x11111111, 8, 8;", 0x1111bc11},
        {"prmt.b32 %r0, 0x83020100, 0x07060504, 0xb174;", 0xff010704},
        {"mov.b16 %h0, 0x0180; cvt.s16.s8 %h1, %h0; mov.b32 %r0, {%h0, %h1};", 0xff800180},
        {"setp.lo.u32 %p, 1, -1; selp.b32 %r0, 5, 6, %p;", 5},
        {"setp.ne.f32 %p, 0f7FC00000, 0f00000000; selp.b32 %r0, 5, 6, %p;", 6},
        {"setp.geu.f32 %p, 0f7FC00000, 0f00000000; mov.b32 %r0, 1; @!%p mov.b32 %r0, 2;", 1},
        {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
        {"min.f32 %r0, 0f7FC00000, 0f40000000;", 0x40000000},
        {"cvt.rzi.s32.f32 %r0, 0fC02CCCCD;", -2},
        {"cvt.rni.u32.f32 %r0, 0f5F000000;", -1},
        {"cvt.rn.f32.s32 %r0, -16777219;", 0xcb800002},
        /* Ties go to the even number, also at the ends of the range. */
        {"cvt.rn.f16.f32 %h0, 0f3F801000; cvt.rn.f16.f32 %h1, 0f3F803000; mov.b32 %r0, {%h0, %h1};",
         0x3c023c00},
        {"cvt.rn.f16.f32 %h0, 0f477FF000; cvt.rn.f16.f32 %h1, 0fB3C00000; mov.b32 %r0, {%h0, %h1};",
         0x80027c00},
        {"cvt.rn.bf16.f32 %h0, 0f3F818000; cvt.u32.u16 %r0, %h0;", 0x3f82},
        {"mov.b16 %h0, 1; cvt.f32.f16 %r0, %h0;", 0x33800000},
        {"st.shared.u32 [words+4], 0xf000; ld.shared.s8 %r0, [words+5];", -16},
        {"cvta.shared.u64 %d0, words; st.u32 [%d0+8], 3; ld.shared.u32 %r0, [words+8];", 3},
        {"popc.b32 %r0, 0xf0f;", 8},
        {"clz.b32 %r0, 0xf0f;", 20},
        {".local .align 4 .b8 own[8]; st.local.u32 [own+4], 6; cvta.local.u64 %d0, own; ld.u32 "
         "%r0, [%d0+4];",
         6},
        {"st.global.u32 [%out], -4; red.global.min.s32 [%out], 2; red.global.or.b32 [%out], 1; "
         "ld.global.u32 %r0, [%out];",
         -3},
        {"mov.b32 %r0, 1; { .reg .b32 %r0; mov.b32 %r0, 2; }", 1},
        {"mov.b32 %r0, 0; again: add.u32 %r0, %r0, 3; setp.lt.u32 %p, %r0, 10; @%p bra again;", 12},
    };
    start();
    CUdeviceptr out = allocate(4);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char body[512];
        snprintf(body, sizeof body, "%s st.global.u32 [%%out], %%r0;", rows[i].code);
        SUCCEED(run(body, 1, 1, out));
        ck_assert_msg(read_word(out) == rows[i].result, "%s gave %#x", rows[i].code,
                      read_word(out));
    }
}

UNIT_TEST(every_thread_of_every_block_runs_once)
{
    start();
    CUdeviceptr out = allocate(4);
    SUCCEED(cuMemsetD32(out, 0, 1));
    SUCCEED(run("mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mad.lo.u32 %r0, %r0, %r1, %t;"
                "red.global.add.u32 [%out], %r0;",
                5, 70, out));
    ck_assert_int_eq(read_word(out), 350 * 349 / 2);
}

/* Thread 0 sets a word, and each other thread counts itself if it sees that. */
static unsigned count_who_sees(const char *barrier)
{
    char body[512];
    snprintf(
        body, sizeof body,
        "setp.eq.u32 %%p, %%t, 0; @%%p st.shared.u32 [words], 1; %s ld.shared.u32 %%r0, [words];"
        "setp.eq.u32 %%p, %%r0, 1; @%%p red.global.add.u32 [%%out], 1;",
        barrier);
    CUdeviceptr out = allocate(4);
    SUCCEED(cuMemsetD32(out, 0, 1));
    SUCCEED(run(body, 8, 64, out));
    return read_word(out);
}

UNIT_TEST(a_shuffle_takes_another_lanes_word)
{
    uint32_t words[64];
    start();
    CUdeviceptr out = allocate(sizeof words);
    SUCCEED(run("add.u32 %r1, %t, 1; shfl.sync.idx.b32 %r0, %t, %r1, 31, -1;"
                "shfl.sync.idx.b32 %r0, %r0, %r1, 31, -1;"
                "mad.wide.u32 %d0, %t, 4, %out; st.global.u32 [%d0], %r0;",
                1, COUNT_OF(words), out));
    SUCCEED(cuMemcpyDtoH(words, out, sizeof words));
    for (unsigned thread = 0; thread < COUNT_OF(words); thread++)
        ck_assert_uint_eq(words[thread], thread / 32 * 32 + (thread + 2) % 32);
}

UNIT_TEST(a_barrier_orders_a_block)
{
    start();
    ck_assert_int_eq(count_who_sees("bar.sync 0;"), 8 * 64);
}

STRICT_TEST(a_missing_barrier_shows)
{
    ck_assert_int_lt(count_who_sees(""), 8 * 64);
}

/* What the host finds in a word when a kernel has stored 1 there, and then raised a flag. */
static unsigned see_after(const char *raise_flag)
{
    char body[512];
    snprintf(body, sizeof body,
             "st.global.u32 [%%out], 1; %s.global.u32 [%%out+16], 1;"
             "again: ld.volatile.global.u32 %%r0, [%%out+32]; setp.eq.u32 %%p, %%r0, 0;"
             "@%%p bra again;",
             raise_flag);
    CUfunction function;
    _Atomic unsigned *words;
    SUCCEED(load(body, &function));
    SUCCEED(cuMemHostAlloc((void **)&words, 64, CU_MEMHOSTALLOC_DEVICEMAP));
    words[0] = words[4] = words[8] = 0;
    SUCCEED(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&words}, NULL));
    while (!words[4])
        usleep(100);
    unsigned seen = words[0];
    words[8] = 1;
    SUCCEED(cuCtxSynchronize());
    ck_assert_int_eq(words[0], 1);
    return seen;
}

UNIT_TEST(a_release_or_a_fence_shows_earlier_stores)
{
    start();
    ck_assert_int_eq(see_after("st.release.sys"), 1);
    ck_assert_int_eq(see_after("membar.sys; st.volatile"), 1);
}

STRICT_TEST(stores_are_held_back_until_a_wide_enough_release)
{
    ck_assert_int_eq(see_after("st.relaxed.sys"), 0);
    ck_assert_int_eq(see_after("st.release.gpu"), 0);
}

/* Block 0 passes a word to block 1. */
static CUresult pass_message(const char *raise_flag, const char *poll, const char *then)
{
    char body[512];
    snprintf(body, sizeof body,
             "mov.u32 %%r0, %%ctaid.x; setp.eq.u32 %%p, %%r0, 1; @%%p bra again;"
             "st.global.u32 [%%out], 1; %s.gpu.global.u32 [%%out+16], 1; ret;"
             "again: %s.gpu.global.u32 %%r0, [%%out+16]; setp.ne.u32 %%p, %%r0, 1; @%%p bra again;"
             "%s ld.global.u32 %%r0, [%%out]; st.global.u32 [%%out+32], %%r0;",
             raise_flag, poll, then);
    CUdeviceptr out = allocate(64);
    SUCCEED(cuMemsetD8(out, 0, 64));
    return run(body, 2, 1, out);
}

UNIT_TEST(a_message_needs_a_release_and_an_acquire)
{
    setenv("GPUSIM_RACES", "1", true);
    bool simulated = start();
    SUCCEED(pass_message("st.release", "ld.acquire", ""));
    SUCCEED(pass_message("fence.acq_rel.gpu; st.relaxed", "ld.relaxed", "fence.acq_rel.gpu;"));
    if (!simulated)
        return;
    overhear();
    EXPECT(pass_message("st.release", "ld.relaxed", ""), LAUNCH_FAILED);
    check_said("races with a store by thread 0 of block 0");
}

UNIT_TEST(a_misaligned_access_ends_the_context)
{
    start();
    CUdeviceptr out = allocate(64);
    EXPECT(run("st.global.v4.u32 [%out+8], {%t, %t, %t, %t};", 1, 1, out), MISALIGNED_ADDRESS);
    EXPECT(cuMemAlloc(&out, 4), MISALIGNED_ADDRESS);
}

STRICT_TEST(one_byte_past_an_allocation_is_out_of_bounds)
{
    overhear();
    EXPECT(run("ld.global.u32 %r0, [%out+4];", 1, 1, allocate(7)), ILLEGAL_ADDRESS);
    check_said("line 8 of the PTX: thread (0,0,0) of block (0,0,0) loads 4 bytes");
}

STRICT_TEST(shared_memory_has_bounds)
{
    EXPECT(run("st.shared.u32 [words+256], %t;", 1, 1, 0), ILLEGAL_ADDRESS);
}

STRICT_TEST(pageable_memory_is_out_of_reach)
{
    unsigned word;
    EXPECT(run("st.global.u32 [%out], %t;", 1, 1, (CUdeviceptr)&word), ILLEGAL_ADDRESS);
}

STRICT_TEST(threads_must_meet_at_one_barrier)
{
    EXPECT(run("setp.eq.u32 %p, %t, 0; @%p bar.sync 0; @!%p bar.sync 0;", 1, 2, 0), LAUNCH_FAILED);
}

STRICT_TEST(what_the_interpreter_lacks_is_named)
{
    CUfunction function;
    overhear();
    EXPECT(load("sin.approx.f32 %r0, %r1;", &function), INVALID_PTX);
    check_said("line 8 of the PTX: the simulator lacks 'sin.approx.f32'");
    EXPECT(load("add.sat.s32 %r0, %r1, %r2;", &function), INVALID_PTX);
    check_said("lacks 'add.sat.s32'");
    EXPECT(load("mov.u32 %r3, 0;", &function), INVALID_PTX);
    check_said("'%r3' is not declared");
    EXPECT(load("{", &function), INVALID_PTX);
    check_said("ends too early");
}

UNIT_TEST(launches_that_cannot_fit_are_rejected)
{
    start();
    CUfunction function;
    void *arguments[] = {&(CUdeviceptr){0}};
    SUCCEED(load("", &function));
    EXPECT(cuLaunchKernel(function, 1, 1, 1, 1025, 1, 1, 0, NULL, arguments, NULL), INVALID_VALUE);
    EXPECT(cuLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL), INVALID_VALUE);
    EXPECT(cuLaunchCooperativeKernel(function, 100000, 1, 1, 1024, 1, 1, 0, NULL, arguments),
           COOPERATIVE_LAUNCH_TOO_LARGE);
}
