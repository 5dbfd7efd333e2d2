/* Info objects. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/harness.h"

static const char *value_in(MPI_Info info, const char *key)
{
    static char value[MPI_MAX_INFO_VAL + 1];
    int room = sizeof value, flag;
    CHECK_OK(MPI_Info_get_string(info, key, &room, value, &flag));
    return flag ? value : "(none)";
}

enum { KEYS = 20 };

/* The model: the value under each numbered key, or 0. */
static void check_against(MPI_Info info, const int model[KEYS])
{
    int count, expected = 0;
    bool listed[KEYS] = {0};
    for (int key = 0; key < KEYS; key++)
        expected += model[key] != 0;
    CHECK_OK(MPI_Info_get_nkeys(info, &count));
    CHECK_EQUAL(count, expected);
    for (int n = 0; n < count; n++) {
        char name[MPI_MAX_INFO_KEY];
        CHECK_OK(MPI_Info_get_nthkey(info, n, name));
        int key = name[0] - 'a';
        CHECK(!listed[key]);
        listed[key] = true;
        CHECK_EQUAL(strtol(value_in(info, name), NULL, 10), model[key]);
    }
}

TEST(info_follows_a_plain_model)
{
    MPI_Info info, copy;
    int model[KEYS] = {0};
    unsigned seed = 1;
    CHECK_OK(MPI_Info_create(&info));
    for (int step = 1; step < 2000; step++) {
        int key = rand_r(&seed) % KEYS, action = rand_r(&seed) % 4;
        char name[] = {(char)('a' + key), '\0'}, value[16];
        snprintf(value, sizeof value, "%d", step);
        if (action == 0) {
            CHECK_ERROR(MPI_Info_delete(info, name), model[key] ? MPI_SUCCESS : MPI_ERR_INFO_NOKEY);
            model[key] = 0;
        } else if (action == 1) {
            CHECK_OK(MPI_Info_dup(info, &copy));
            CHECK_OK(MPI_Info_free(&info));
            info = copy;
        } else {
            CHECK_OK(MPI_Info_set(info, name, value));
            model[key] = step;
        }
        check_against(info, model);
    }
    CHECK_OK(MPI_Info_free(&info));
    CHECK(info == MPI_INFO_NULL);
}

TEST(value_is_cut_to_the_buffer)
{
    MPI_Info info;
    char value[8] = "-------";
    int room = 0, flag;
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "key", "value"));
    CHECK_OK(MPI_Info_get_string(info, "key", &room, NULL, &flag));
    CHECK(flag && room == 6);
    CHECK_OK(MPI_Info_get_string(info, "Key", &room, value, &flag));
    CHECK(!flag && room == 6 && value[0] == '-');
    room = 3;
    CHECK_OK(MPI_Info_get_string(info, "key", &room, value, &flag));
    CHECK(flag && room == 6 && !memcmp(value, "va\0-", 4));
    CHECK_OK(MPI_Info_get(info, "key", 3, value, &flag));
    CHECK(flag && !memcmp(value, "val\0-", 5));
    CHECK_OK(MPI_Info_get_valuelen(info, "key", &room, &flag));
    CHECK(flag && room == 5);
    CHECK_OK(MPI_Info_free(&info));
}

TEST(info_refuses_what_is_past_its_limits)
{
    MPI_Info info, environment = MPI_INFO_ENV;
    char letters[MPI_MAX_INFO_VAL + 2] = {0}, key[MPI_MAX_INFO_KEY];
    memset(letters, 'x', sizeof letters - 1);
    const char *end = strchr(letters, '\0'), *longest_key = end - (MPI_MAX_INFO_KEY - 1);
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, longest_key, letters + 1));
    CHECK_OK(MPI_Info_get_nthkey(info, 0, key));
    CHECK(!strcmp(key, longest_key) && !strcmp(value_in(info, key), letters + 1));
    CHECK_ERROR(MPI_Info_set(info, longest_key - 1, "v"), MPI_ERR_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, "", "v"), MPI_ERR_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, "k", letters), MPI_ERR_INFO_VALUE);
    CHECK_ERROR(MPI_Info_set(info, NULL, "v"), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Info_get_nthkey(info, 1, key), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Info_get_nthkey(info, -1, key), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Info_free(&environment), MPI_ERR_INFO);
    CHECK_OK(MPI_Info_free(&info));
    CHECK_ERROR(MPI_Info_set(info, "k", "v"), MPI_ERR_INFO);
}

TEST(environment_says_how_the_program_started)
{
    char folder[MPI_MAX_INFO_VAL];
    CHECK(!strcmp(value_in(MPI_INFO_ENV, "wdir"), getcwd(folder, sizeof folder)));
    CHECK(strstr(value_in(MPI_INFO_ENV, "command"), "test/mpi/env/"));
    CHECK(!strcmp(value_in(MPI_INFO_ENV, "thread_level"), "MPI_THREAD_SINGLE"));
    CHECK_EQUAL(strtol(value_in(MPI_INFO_ENV, "maxprocs"), NULL, 10), world_size);

    MPI_Info info;
    CHECK_OK(MPI_Info_create_env(3, (char *[]){"solve", "-n", "5", NULL}, &info));
    CHECK(!strcmp(value_in(info, "command"), "solve") && !strcmp(value_in(info, "argv"), "-n 5"));
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Info_create_env(0, NULL, &info));
    CHECK(strstr(value_in(info, "command"), "test/mpi/env/"));
    CHECK_OK(MPI_Info_free(&info));
}
