/* Reading the tuning file. */
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/param.h"

static enum status load(const char *text, size_t length)
{
    char path[64];
    int fd = memfd_create("tuning", 0);
    ck_assert_int_eq(write(fd, text, length), length);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    setenv("PLAIT_TUNING_FILE", path, 1);
    enum status status = params_load();
    close(fd);
    return status;
}

UNIT_TEST(files_are_read_as_people_save_them)
{
    static const char *const FORMS[] = {
        "version = 1\nHOST_LATENCY = 77\n",
        "\xef\xbb\xbfversion=1\r\n\r\nhost_latency:\t77  # caf\xc3\xa9\r\n",
        "; note\rVersion 1\rexport PLAIT_HOST_LATENCY=\"77\"",
        "HOST_LATENCY\xc2\xa0=\xa0\xe2\x80\x9c"
        "77\xe2\x80\x9d\nversion = 1\n\x1a",
    };
    for (size_t form = 0; form < COUNT_OF(FORMS); form++) {
        ck_assert_msg(load(FORMS[form], strlen(FORMS[form])) == OK, "%s", status_message());
        ck_assert_int_eq(params.host_latency, 77);
    }
    for (int low = 0; low < 2; low++) {
        char wide[128] = {0};
        wide[low] = '\xff';
        wide[1 - low] = '\xfe';
        for (size_t at = 0; FORMS[0][at]; at++)
            wide[2 + 2 * at + low] = FORMS[0][at];
        ck_assert_int_eq(load(wide, 2 + 2 * strlen(FORMS[0])), OK);
        ck_assert_int_eq(params.host_latency, 77);
    }
}

UNIT_TEST(a_variable_overrides_the_file)
{
    static const char TEXT[] = "version = 1\nHOST_LATENCY = 77\nHOST_BANDWIDTH = 1.5G\n";
    setenv("PLAIT_HOST_LATENCY", "5", 1);
    ck_assert_int_eq(load(TEXT, strlen(TEXT)), OK);
    ck_assert_int_eq(params.host_latency, 5);
    ck_assert_int_eq(params.host_bandwidth, 1536 * MiB);
}

UNIT_TEST(a_mistake_is_named_with_its_line)
{
    static const char *const CASES[][2] = {
        {"", "has no line 'version = 1'"},
        {"# new\nversion = 2", "line 2: this is version '2'"},
        {"version = 1\r\n\r\nDEBUG = info", "line 3: 'DEBUG' is not a figure"},
        {"version = 1\nHOST_LATENCY =", "line 2: expected NAME = VALUE"},
        {"version = 1\nHOST_LATENCY = -3", "line 2: PLAIT_HOST_LATENCY=-3 is not valid"},
        {"version = 1\nHOST_BANDWIDTH = 1,5G", "line 2: PLAIT_HOST_BANDWIDTH=1,5G is not valid"},
        {"version = 1\nHOST_BANDWIDTH = 12.500", "line 2: HOST_BANDWIDTH = 12.500 is ambiguous"},
        {"version = 1\nHOST_LATENCY 1\nHOST_LATENCY 2",
         "line 3: HOST_LATENCY was already set on line 2"},
    };
    for (size_t each = 0; each < COUNT_OF(CASES); each++) {
        ck_assert_int_eq(load(CASES[each][0], strlen(CASES[each][0])), ERR_ARG);
        ck_assert_msg(strstr(status_message(), CASES[each][1]), "%s", status_message());
    }
    static const char HUGE[64 * KiB + 1];
    ck_assert_int_eq(load(HUGE, sizeof HUGE), ERR_ARG);
    ck_assert_ptr_nonnull(strstr(status_message(), "limit of 64 KiB"));
}
