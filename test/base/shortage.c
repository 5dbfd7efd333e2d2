#include "base/shortage.h"

#include <string.h>
#include <sys/resource.h>

#include "support/unit.h"

static const char *note_under(int resource, rlim_t limit)
{
    struct rlimit before;
    ck_assert_int_eq(getrlimit(resource, &before), 0);
    ck_assert_int_eq(setrlimit(resource, &(struct rlimit){limit, before.rlim_max}), 0);
    const char *note = shortage_note();
    ck_assert_int_eq(setrlimit(resource, &before), 0);
    return note;
}

/* qemu-user accepts a limit on the address space, and sets none. */
static bool address_space_can_be_limited(void)
{
    struct rlimit before, after;
    getrlimit(RLIMIT_AS, &before);
    setrlimit(RLIMIT_AS, &(struct rlimit){32 << 20, before.rlim_max});
    getrlimit(RLIMIT_AS, &after);
    setrlimit(RLIMIT_AS, &before);
    return after.rlim_cur != before.rlim_cur;
}

UNIT_TEST(a_limit_is_blamed_only_when_it_is_near)
{
    ck_assert_str_eq(note_under(RLIMIT_NOFILE, 256), "");
    ck_assert_ptr_nonnull(strstr(note_under(RLIMIT_NOFILE, 20), "ulimit -n"));
    if (address_space_can_be_limited())
        ck_assert_ptr_nonnull(strstr(note_under(RLIMIT_AS, 32 << 20), "ulimit -v"));
}
