/* Unit tests on Check. A program is any number of files of UNIT_TEST(name) { ck_assert... }, each
 * run in a process of its own. CK_RUN_CASE=name runs one. */
#pragma once

/* Check has an old macro named like ours in base/status.h. */
#pragma push_macro("fail")
#undef fail
#include <check.h>
#undef fail
#pragma pop_macro("fail")

void unit_register(const TTest *test);

#define UNIT_TEST(name)                                              \
    static void name(int iteration);                                 \
    __attribute__((constructor)) static void register_##name(void)   \
    {                                                                \
        static const TTest test = {#name, name, __FILE__, __LINE__}; \
        unit_register(&test);                                        \
    }                                                                \
    static void name(int iteration __attribute__((unused)))
