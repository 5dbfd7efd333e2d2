#include "base/param.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "support/unit.h"

UNIT_TEST(sizes_are_read_as_people_write_them)
{
    const struct {
        const char *text;
        int64_t bytes;
    } good[] = {{"0", 0},           {"4096", 4096},     {"12B", 12},
                {"64K", 65536},     {"64kb", 65536},    {"1.5M", 1572864},
                {"2 MiB", 2097152}, {"4G", 4294967296}, {"1T", 1099511627776}};
    const char *bad[] = {"", "-1", "K", "1X", "1e3", "0x10", "inf", "1KK", "9000000T", "1,5M"};
    int64_t bytes;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        ck_assert_msg(parse_size(good[i].text, &bytes), "%s", good[i].text);
        ck_assert_int_eq(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_msg(!parse_size(bad[i], &bytes), "%s", bad[i]);
}

UNIT_TEST(variables_override_defaults_unless_empty)
{
    setenv("PLAIT_DEBUG", "INFO", 1);
    setenv("PLAIT_REPRODUCIBLE", "yes", 1);
    setenv("PLAIT_ASYNC_PROGRESS", "", 1);
    ck_assert_int_eq(params_load(), OK);
    ck_assert_int_eq(params.debug, LOG_INFO);
    ck_assert(params.reproducible);
    ck_assert(!params.async_progress);
}

UNIT_TEST(a_bad_value_names_the_variable_and_the_choices)
{
    setenv("PLAIT_DEBUG", "inf", 1);
    ck_assert_int_eq(params_load(), ERR_ARG);
    ck_assert_str_eq(status_message(), "PLAIT_DEBUG=inf is not valid: expected warn|info|trace");
}

UNIT_TEST(shared_settings_compare_by_value_not_by_spelling)
{
    setenv("PLAIT_UNEXPECTED_LIMIT", "1K", 1);
    setenv("PLAIT_REPRODUCIBLE", "on", 1);
    ck_assert_int_eq(params_load(), OK);
    char *shared = params_shared(false);
    ck_assert_ptr_nonnull(strstr(shared, "PLAIT_UNEXPECTED_LIMIT=1024\n"));
    ck_assert_ptr_nonnull(strstr(shared, "PLAIT_REPRODUCIBLE=1\n"));
    ck_assert_ptr_null(strstr(shared, "PLAIT_DEBUG"));
    free(shared);
}
