#include "base/handle.h"

#include "support/unit.h"

static int first, second;

UNIT_TEST(a_handle_finds_only_its_own_object)
{
    uintptr_t handle = handle_new(HANDLE_COMM, &first);
    ck_assert_ptr_eq(handle_find(HANDLE_COMM, handle), &first);
    ck_assert_ptr_null(handle_find(HANDLE_GROUP, handle));
    ck_assert_ptr_null(handle_find(HANDLE_COMM, 0));
    ck_assert_ptr_null(handle_find(HANDLE_COMM, handle + 1));
    ck_assert_ptr_null(handle_find(HANDLE_COMM, (uintptr_t)&first));
    ck_assert_ptr_null(handle_find(HANDLE_COMM, UINTPTR_MAX));
}

UNIT_TEST(a_stale_handle_misses_the_next_user_of_its_index)
{
    uintptr_t stale = handle_new(HANDLE_COMM, &first);
    handle_free(stale);
    uintptr_t fresh = handle_new(HANDLE_COMM, &second);
    ck_assert_uint_eq((uint32_t)fresh, (uint32_t)stale);
    ck_assert_ptr_null(handle_find(HANDLE_COMM, stale));
    ck_assert_uint_eq(handle_from_index((uint32_t)fresh), fresh);
}

UNIT_TEST(handles_survive_the_growth_of_the_table)
{
    enum { MANY = 5 * HANDLE_PREDEFINED };
    static uintptr_t handles[MANY];
    handle_define(HANDLE_OP, 0x21, &first);
    for (int i = 0; i < MANY; i++)
        handles[i] = handle_new(HANDLE_INFO, &handles[i]);
    int wrong = 0;
    for (int i = 0; i < MANY; i++)
        wrong +=
            handles[i] < HANDLE_PREDEFINED || handle_find(HANDLE_INFO, handles[i]) != &handles[i];
    ck_assert_int_eq(wrong, 0);
    ck_assert_ptr_eq(handle_find(HANDLE_OP, 0x21), &first);
}
