/* A window as an object: its attributes, name, hints and shared memory. */
#include <stdint.h>
#include <string.h>

#include "mpi/rma/kinds.h"

static void *attribute_of(MPI_Win win, int key)
{
    void *value;
    int found;
    CHECK_OK(MPI_Win_get_attr(win, key, &value, &found));
    CHECK(found);
    return value;
}

static int count_deletion(MPI_Win win, int key, void *value, void *state)
{
    (void)key, (void)state;
    *(int *)value += *(int *)attribute_of(win, MPI_WIN_DISP_UNIT);
    return MPI_SUCCESS;
}

static int deletions, key;

static void inspect(const struct window *window)
{
    static const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE,
                                  MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC,
                                  MPI_WIN_FLAVOR_SHARED};
    MPI_Win win = window->handle;
    bool dynamic = window->kind == DYNAMIC;
    CHECK(attribute_of(win, MPI_WIN_BASE) == (dynamic ? MPI_BOTTOM : window->base));
    CHECK_EQUAL(*(MPI_Aint *)attribute_of(win, MPI_WIN_SIZE), dynamic ? 0 : 24);
    CHECK_EQUAL(*(int *)attribute_of(win, MPI_WIN_CREATE_FLAVOR), flavors[window->kind]);
    CHECK_EQUAL(*(int *)attribute_of(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    CHECK_ERROR(MPI_Win_set_attr(win, MPI_WIN_SIZE, NULL), MPI_ERR_KEYVAL);
    CHECK_OK(MPI_Win_set_attr(win, key, &deletions));
    CHECK(attribute_of(win, key) == &deletions);

    char name[MPI_MAX_OBJECT_NAME];
    int length, rank;
    MPI_Group group;
    CHECK_OK(MPI_Win_set_name(win, "halo"));
    CHECK_OK(MPI_Win_get_name(win, name, &length));
    CHECK(strcmp(name, "halo") == 0);
    CHECK_OK(MPI_Win_get_group(win, &group));
    CHECK_OK(MPI_Group_rank(group, &rank));
    CHECK_EQUAL(rank, world_rank);
    CHECK_OK(MPI_Group_free(&group));
}

TEST(a_window_describes_itself)
{
    CHECK_OK(MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL));
    on_each_kind(24, inspect);
    CHECK_EQUAL(deletions, on_one_host() ? KINDS : SHARED);
    CHECK_OK(MPI_Win_free_keyval(&key));
}

static void check_hint(MPI_Win win, const char *name, const char *expected)
{
    MPI_Info info;
    char value[64];
    int room = sizeof value, found;
    CHECK_OK(MPI_Win_get_info(win, &info));
    CHECK_OK(MPI_Info_get_string(info, name, &room, value, &found));
    CHECK(found && strcmp(value, expected) == 0);
    CHECK_OK(MPI_Info_free(&info));
}

TEST(only_valid_hints_are_kept)
{
    struct window window = window_open(ALLOCATED, 1);
    MPI_Info info;
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "accumulate_ordering", "raw,waw"));
    CHECK_OK(MPI_Info_set(info, "no_locks", "perhaps"));
    CHECK_OK(MPI_Win_set_info(window.handle, info));
    check_hint(window.handle, "accumulate_ordering", "raw,waw");
    check_hint(window.handle, "no_locks", "false");
    CHECK_OK(MPI_Info_free(&info));
    window_close(&window);
}

/* Rank r has r bytes, each of which holds r. */
static void share(MPI_Comm host, MPI_Info info, uintptr_t alignment)
{
    int rank, size, unit;
    char *own, *part, *end = NULL;
    MPI_Aint bytes;
    MPI_Win win;
    CHECK_OK(MPI_Comm_rank(host, &rank));
    CHECK_OK(MPI_Comm_size(host, &size));
    CHECK_OK(MPI_Win_allocate_shared(rank, 1 + rank, info, host, &own, &win));
    for (int i = 0; i < rank; i++)
        own[i] = (char)rank;
    CHECK_OK(MPI_Win_fence(0, win));
    for (int other = 1; other < size; other++, end = part + bytes) {
        CHECK_OK(
            MPI_Win_shared_query(win, other == 1 ? MPI_PROC_NULL : other, &bytes, &unit, &part));
        CHECK(bytes == other && unit == 1 + other && part[other - 1] == other);
        CHECK(alignment ? (uintptr_t)part % alignment == 0 : !end || part == end);
    }
    CHECK_OK(MPI_Win_free(&win));
}

TEST(shared_parts_touch_unless_they_may_lie_apart)
{
    MPI_Comm host;
    MPI_Info info;
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host));
    share(host, MPI_INFO_NULL, 0);
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "alloc_shared_noncontig", "true"));
    CHECK_OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "4194304"));
    share(host, info, 4194304);
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Comm_free(&host));
}
