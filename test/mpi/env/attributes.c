/* Attributes and names. Values are letters, and callbacks write down those that they see. */
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

static char trace[64];
static int copy_result, delete_result;

#define LETTER(letter) ((void *)(intptr_t)(letter))

static void record(void *value)
{
    trace[strlen(trace)] = (char)(intptr_t)value;
}

static void expect_trace(const char *expected)
{
    if (strcmp(trace, expected) != 0)
        FAIL("the callbacks saw \"%s\", not \"%s\"", trace, expected);
    memset(trace, 0, sizeof trace);
}

static int copy_as_capital(MPI_Comm comm, int key, void *state, void *value, void *copy, int *keep)
{
    (void)comm, (void)key;
    *(void **)copy = LETTER((intptr_t)value - 'a' + 'A');
    *keep = state == NULL;
    return value == LETTER('z') ? copy_result : MPI_SUCCESS;
}

static int note_delete(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)state;
    record(value);
    return delete_result;
}

static int new_key(MPI_Comm_copy_attr_function *copy, void *state)
{
    int key;
    CHECK_OK(MPI_Comm_create_keyval(copy, note_delete, &key, state));
    return key;
}

static MPI_Comm dup_of(MPI_Comm parent)
{
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(parent, &comm));
    return comm;
}

/* Under a key that only the attribute keeps alive. */
static void attach(MPI_Comm comm, MPI_Comm_copy_attr_function *copy, void *state, char letter)
{
    int key = new_key(copy, state);
    CHECK_OK(MPI_Comm_set_attr(comm, key, LETTER(letter)));
    CHECK_OK(MPI_Comm_free_keyval(&key));
    CHECK_EQUAL(key, MPI_KEYVAL_INVALID);
}

static void *value_of(MPI_Comm comm, int key)
{
    void *value = LETTER('-');
    int flag;
    CHECK_OK(MPI_Comm_get_attr(comm, key, &value, &flag));
    CHECK_EQUAL(flag, value != LETTER('-'));
    return value;
}

TEST(replacing_or_deleting_a_value_calls_back)
{
    int key = new_key(MPI_COMM_NULL_COPY_FN, NULL);
    CHECK_EQUAL(value_of(MPI_COMM_WORLD, key), '-');
    CHECK_OK(MPI_Comm_set_attr(MPI_COMM_WORLD, key, LETTER('a')));
    CHECK_OK(MPI_Comm_set_attr(MPI_COMM_WORLD, key, LETTER('b')));
    CHECK_EQUAL(value_of(MPI_COMM_WORLD, key), 'b');
    CHECK_EQUAL(value_of(MPI_COMM_SELF, key), '-');
    expect_trace("a");
    CHECK_OK(MPI_Comm_delete_attr(MPI_COMM_WORLD, key));
    CHECK_EQUAL(value_of(MPI_COMM_WORLD, key), '-');
    expect_trace("b");
    CHECK_OK(MPI_Comm_free_keyval(&key));
}

TEST(dup_copies_as_the_keys_say_and_free_deletes_newest_first)
{
    MPI_Comm comm = dup_of(MPI_COMM_WORLD);
    attach(comm, MPI_COMM_DUP_FN, NULL, 'a');
    attach(comm, MPI_COMM_NULL_COPY_FN, NULL, 'b');
    attach(comm, copy_as_capital, NULL, 'c');
    attach(comm, copy_as_capital, "decline", 'd');
    MPI_Comm copy = dup_of(comm);
    CHECK_OK(MPI_Comm_free(&comm));
    expect_trace("dcba");
    CHECK_OK(MPI_Comm_free(&copy));
    expect_trace("Ca");
}

TEST(failed_copy_undoes_the_earlier_ones)
{
    MPI_Comm comm = dup_of(MPI_COMM_WORLD), copy;
    attach(comm, copy_as_capital, NULL, 'a');
    attach(comm, copy_as_capital, NULL, 'z');
    attach(comm, copy_as_capital, NULL, 'b');
    copy_result = MPI_ERR_QUOTA;
    CHECK_ERROR(MPI_Comm_dup(comm, &copy), MPI_ERR_QUOTA);
    copy_result = MPI_SUCCESS;
    expect_trace("A");
    CHECK_OK(MPI_Comm_free(&comm));
    expect_trace("bza");
}

TEST(failed_delete_keeps_the_value_and_the_communicator)
{
    MPI_Comm comm = dup_of(MPI_COMM_WORLD);
    int key = new_key(MPI_COMM_NULL_COPY_FN, NULL);
    CHECK_OK(MPI_Comm_set_attr(comm, key, LETTER('a')));
    delete_result = 123456;
    CHECK_EQUAL(MPI_Comm_set_attr(comm, key, LETTER('b')), 123456);
    CHECK_EQUAL(MPI_Comm_delete_attr(comm, key), 123456);
    CHECK_EQUAL(MPI_Comm_free(&comm), 123456);
    delete_result = MPI_SUCCESS;
    CHECK_OK(MPI_Comm_free_keyval(&key));
    CHECK_OK(MPI_Comm_free(&comm));
    expect_trace("aaaa");
}

static int delete_neighbors(MPI_Comm comm, int key, void *value, void *state)
{
    const int *neighbors = state;
    CHECK(value_of(comm, key) == value);
    CHECK_OK(MPI_Comm_delete_attr(comm, neighbors[0]));
    CHECK_OK(MPI_Comm_delete_attr(comm, neighbors[1]));
    CHECK_OK(MPI_Comm_delete_attr(comm, key));
    CHECK_OK(MPI_Comm_free_keyval(&key));
    record(value);
    return MPI_SUCCESS;
}

TEST(callbacks_may_call_mpi)
{
    MPI_Comm comm = dup_of(MPI_COMM_WORLD);
    int neighbors[] = {new_key(MPI_COMM_DUP_FN, NULL), new_key(MPI_COMM_DUP_FN, NULL)}, key;
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, delete_neighbors, &key, neighbors));
    CHECK_OK(MPI_Comm_set_attr(comm, neighbors[0], LETTER('a')));
    CHECK_OK(MPI_Comm_set_attr(comm, key, LETTER('b')));
    CHECK_OK(MPI_Comm_set_attr(comm, neighbors[1], LETTER('c')));
    MPI_Comm copy = dup_of(comm);
    CHECK_OK(MPI_Comm_delete_attr(comm, key));
    expect_trace("acb");
    CHECK_OK(MPI_Comm_free(&copy));
    expect_trace("cab");
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Comm_free_keyval(&neighbors[0]));
    CHECK_OK(MPI_Comm_free_keyval(&neighbors[1]));
    CHECK_ERROR(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL);
}

static int note_type_delete(MPI_Datatype type, int key, void *value, void *state)
{
    (void)key, (void)state;
    int size;
    CHECK_OK(MPI_Type_size(type, &size));
    record(value);
    return MPI_SUCCESS;
}

TEST(datatypes_have_attributes_under_their_own_keys)
{
    int key, comm_key = new_key(MPI_COMM_DUP_FN, NULL), flag;
    void *value;
    MPI_Datatype copy;
    CHECK_OK(MPI_Type_create_keyval(MPI_TYPE_DUP_FN, note_type_delete, &key, NULL));
    CHECK_OK(MPI_Type_set_attr(MPI_INT, key, LETTER('i')));
    CHECK_OK(MPI_Type_dup(MPI_INT, &copy));
    CHECK_OK(MPI_Type_delete_attr(MPI_INT, key));
    CHECK_OK(MPI_Type_get_attr(copy, key, &value, &flag));
    CHECK(flag && value == LETTER('i'));

    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, key, NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Type_get_attr(copy, comm_key, &value, &flag), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Type_get_attr(copy, MPI_TAG_UB, &value, &flag), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Type_free_keyval(&comm_key), MPI_ERR_KEYVAL);
    CHECK_OK(MPI_Type_free(&copy));
    expect_trace("ii");
    CHECK_OK(MPI_Type_free_keyval(&key));
    CHECK_OK(MPI_Comm_free_keyval(&comm_key));
}

TEST(deprecated_calls_share_keys_with_the_new)
{
    int key, flag;
    void *value;
    CHECK_OK(MPI_Keyval_create(MPI_NULL_COPY_FN, note_delete, &key, NULL));
    CHECK_OK(MPI_Attr_put(MPI_COMM_WORLD, key, LETTER('a')));
    CHECK_OK(MPI_Attr_get(MPI_COMM_WORLD, key, &value, &flag));
    CHECK(flag && value == LETTER('a') && value == value_of(MPI_COMM_WORLD, key));
    CHECK_OK(MPI_Attr_delete(MPI_COMM_WORLD, key));
    expect_trace("a");
    CHECK_OK(MPI_Keyval_free(&key));
    CHECK_ERROR(MPI_Attr_get(MPI_COMM_WORLD, key, &value, &flag), MPI_ERR_KEYVAL);
}

TEST(predefined_attributes_can_only_be_read)
{
    const struct {
        int key, least, most;
    } keys[] = {
        {MPI_TAG_UB, INT_MAX, INT_MAX},
        {MPI_IO, MPI_ANY_SOURCE, MPI_ANY_SOURCE},
        {MPI_HOST, MPI_PROC_NULL, MPI_PROC_NULL},
        {MPI_WTIME_IS_GLOBAL, 1, 1},
        {MPI_APPNUM, 0, 0},
        {MPI_UNIVERSE_SIZE, getenv("MPIEXEC_UNIVERSE_SIZE") ? 1000 : world_size, INT_MAX},
    };
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        int key = keys[i].key, value = *(int *)value_of(MPI_COMM_WORLD, key);
        CHECK(keys[i].least <= value && value <= keys[i].most);
        CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_WORLD, key, &value), MPI_ERR_KEYVAL);
        CHECK_ERROR(MPI_Comm_delete_attr(MPI_COMM_WORLD, key), MPI_ERR_KEYVAL);
        CHECK_ERROR(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL);
    }
}

static bool comm_is_named(MPI_Comm comm, const char *expected)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    CHECK_OK(MPI_Comm_get_name(comm, name, &length));
    return !strcmp(name, expected) && length == (int)strlen(name);
}

static bool type_is_named(MPI_Datatype type, const char *expected)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    CHECK_OK(MPI_Type_get_name(type, name, &length));
    return !strcmp(name, expected) && length == (int)strlen(name);
}

TEST(names_are_trimmed_cut_and_not_inherited)
{
    CHECK(comm_is_named(MPI_COMM_WORLD, "MPI_COMM_WORLD"));
    CHECK(comm_is_named(MPI_COMM_SELF, "MPI_COMM_SELF"));
    CHECK(comm_is_named(MPI_COMM_NULL, "MPI_COMM_NULL"));
    MPI_Comm comm = dup_of(MPI_COMM_WORLD);
    CHECK(comm_is_named(comm, ""));
    CHECK_OK(MPI_Comm_set_name(comm, " rows  "));
    CHECK(comm_is_named(comm, " rows"));
    char endless[2 * MPI_MAX_OBJECT_NAME] = {0};
    memset(endless, 'x', sizeof endless - 1);
    CHECK_OK(MPI_Comm_set_name(comm, endless));
    endless[MPI_MAX_OBJECT_NAME - 1] = '\0';
    CHECK(comm_is_named(comm, endless));
    CHECK_OK(MPI_Comm_free(&comm));

    MPI_Datatype type;
    CHECK(type_is_named(MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL"));
    CHECK(type_is_named(MPI_SHORT, "MPI_SHORT"));
    CHECK_OK(MPI_Type_set_name(MPI_SHORT, "half"));
    CHECK_OK(MPI_Type_dup(MPI_SHORT, &type));
    CHECK(type_is_named(MPI_SHORT, "half") && type_is_named(type, ""));
    CHECK_OK(MPI_Type_free(&type));
}
