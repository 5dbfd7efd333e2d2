/* The library notices the driver whenever it is loaded, and costs nothing before. */
#include <dlfcn.h>

#include "gpu/context.h"
#include "gpu/device.h"
#include "gpu/memory.h"
#include "support/unit.h"

static int on_host;

static void check_quiet(void)
{
    ck_assert_int_eq(gpu_memory_kind(&on_host), MEMORY_HOST);
    ck_assert(watch_is_quiet());
}

static void check_driver_is_noticed(void)
{
    device_open(0);
    void *on_device = device_new(NULL, 1);
    ck_assert_int_eq(gpu_memory_kind(on_device), MEMORY_DEVICE);
    ck_assert_int_eq(gpu_memory_kind(&on_host), MEMORY_HOST);
    ck_assert_int_eq(gpu_memory_kind(NULL), MEMORY_HOST);
}

UNIT_TEST(a_driver_that_was_there_from_the_start)
{
    check_driver_is_noticed();
}

UNIT_TEST(a_driver_that_comes_later)
{
    check_quiet();
    ck_assert_ptr_null(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
    check_driver_is_noticed();
}

UNIT_TEST(a_driver_that_is_initialised_later)
{
    ck_assert_ptr_nonnull(dlopen("libcuda.so.1", RTLD_LAZY));
    ck_assert_int_eq(gpu_memory_kind(&on_host), MEMORY_HOST);
    check_driver_is_noticed();
}

UNIT_TEST(other_libraries_come_and_go)
{
    for (int round = 0; round < 3; round++) {
        void *plugin = dlopen("libutil.so.1", RTLD_LAZY);
        ck_assert_ptr_nonnull(plugin);
        check_quiet();
        dlclose(plugin);
        ck_assert_ptr_null(dlopen("libutil.so.1", RTLD_LAZY | RTLD_NOLOAD));
        check_quiet();
    }
    check_driver_is_noticed();
}

UNIT_TEST(the_application_holds_every_marker)
{
    ck_assert(dlopen("libanl.so.1", RTLD_LAZY) && dlopen("libBrokenLocale.so.1", RTLD_LAZY) &&
              dlopen("libutil.so.1", RTLD_LAZY));
    ck_assert_int_eq(gpu_memory_kind(&on_host), MEMORY_HOST);
    ck_assert(!watch_is_quiet());
    check_driver_is_noticed();
}

UNIT_TEST(copies_go_every_way)
{
    char text[6] = "", copy[6] = "";
    ck_assert_int_eq(gpu_copy(text, "plait", sizeof text), OK);
    device_open(0);
    char *first = device_new(NULL, sizeof text), *second = device_new(NULL, sizeof text);
    CU(cuCtxSetCurrent, NULL);
    ck_assert_int_eq(gpu_copy(first, text, sizeof text), OK);
    ck_assert_int_eq(gpu_copy(second, first, sizeof text), OK);
    ck_assert_int_eq(gpu_copy(copy, second, sizeof text), OK);
    ck_assert_str_eq(copy, "plait");
}

/* As memory from a pool has none. */
UNIT_TEST(memory_without_a_context_gets_the_primary_one)
{
    for (int round = 0; round < 2; round++) {
        device_open(0);
        ck_assert(driver_present());
        struct gpu_context *own, *primary;
        struct gpu_pointer pointer = gpu_describe(device_new(NULL, 1));
        ck_assert_int_eq(gpu_context_of(&pointer, &own), OK);
        pointer.context = NULL;
        for (int again = 0; again < 2; again++) {
            ck_assert_int_eq(gpu_context_of(&pointer, &primary), OK);
            ck_assert_ptr_eq(primary, own);
        }
        CU(cuDevicePrimaryCtxReset, device.handle);
        device.context = NULL;
    }
}

UNIT_TEST(copies_work_after_a_reset)
{
    for (int round = 1; round <= 2; round++) {
        device_open(0);
        int *on_device = device_new(&round, sizeof round);
        ck_assert_int_eq(gpu_copy(&on_host, on_device, sizeof on_host), OK);
        ck_assert_int_eq(on_host, round);
        CU(cuDevicePrimaryCtxReset, device.handle);
        device.context = NULL;
    }
}
