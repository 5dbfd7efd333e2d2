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

UNIT_TEST(a_limit_is_blamed_only_when_it_is_near)
{
    ck_assert_str_eq(note_under(RLIMIT_NOFILE, 256), "");
    ck_assert_ptr_nonnull(strstr(note_under(RLIMIT_NOFILE, 20), "ulimit -n"));
    ck_assert_ptr_nonnull(strstr(note_under(RLIMIT_AS, 32 << 20), "ulimit -v"));
}
