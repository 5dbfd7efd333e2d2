/* Users' data representations. */
#include "io/datarep.h"

#include <inttypes.h>
#include <string.h>

#include "base/lock.h"
#include "base/memory.h"
#include "mpi/bodies.h"
#include "mpi/datatype/recipe.h"

struct users_datarep {
    struct datarep datarep;
    MPI_Datarep_conversion_function *convert[2]; /* for reads, and for writes */
    MPI_Datarep_conversion_function_c *convert_large[2];
    MPI_Datarep_extent_function *extent;
    void *state;
};

static struct users_datarep *users(struct datarep *datarep)
{
    return CONTAINER_OF(datarep, struct users_datarep, datarep);
}

static enum status measure(struct datarep *datarep, struct datatype *basic, int64_t *bytes)
{
    MPI_Aint extent = 0;
    runtime_unlock();
    int code = users(datarep)->extent(mpi_datatype_handle(basic), &extent, users(datarep)->state);
    runtime_lock();
    if (code != MPI_SUCCESS)
        return fail(ERR_CONVERSION, "the extent function of \"%s\" returned %d", datarep->name,
                    code);
    if (extent <= 0)
        return fail(extent == MPI_UNDEFINED ? ERR_VALUE_TOO_LARGE : ERR_CONVERSION,
                    "the extent function of \"%s\" gave %" PRId64 " bytes", datarep->name, extent);
    *bytes = extent;
    return OK;
}

/* MPI_CONVERSION_FN_NULL: the bytes stay as they are. */
static enum status copy(struct datarep *datarep, bool writing, const struct buffer *buffer,
                        int64_t bytes, char *packed)
{
    int64_t each;
    TRY(datarep_size(datarep, buffer->type, &each));
    if (each != buffer->type->size)
        return fail(ERR_CONVERSION,
                    "\"%s\" changes the datatype's size, but has no function to %s it",
                    datarep->name, writing ? "write" : "read");
    if (writing)
        buffer_read(buffer, 0, packed, bytes);
    else
        buffer_write(buffer, 0, packed, bytes);
    return OK;
}

static int call_once(const struct users_datarep *own, bool writing, const struct buffer *buffer,
                     int64_t items, char *packed, int64_t position)
{
    MPI_Datatype type = mpi_datatype_handle(buffer->type);
    datatype_show_handle(buffer->type);
    runtime_unlock();
    int code = own->convert[writing] ? own->convert[writing](buffer->address, type, (int)items,
                                                             packed, position, own->state)
                                     : own->convert_large[writing](buffer->address, type, items,
                                                                   packed, position, own->state);
    runtime_lock();
    datatype_hide_handle(buffer->type);
    return code;
}

/* A function that counts in an int gets whole elements of the datatype, as many as it can take. */
static enum status call(struct datarep *datarep, bool writing, const struct buffer *buffer,
                        int64_t items, char *packed)
{
    int64_t each, per_element = buffer->type->basic_count, most = items;
    TRY(datarep_size(datarep, buffer->type, &each));
    if (users(datarep)->convert[writing] && items > INT_MAX)
        most = INT_MAX / per_element * per_element;
    if (most == 0)
        return fail(ERR_VALUE_TOO_LARGE,
                    "the datatype has more items than an int can count: "
                    "register \"%s\" with MPI_Register_datarep_c",
                    datarep->name);
    for (int64_t done = 0; done < items; done += most) {
        int code = call_once(users(datarep), writing, buffer, MIN(most, items - done),
                             packed + done / per_element * each, done);
        if (code != MPI_SUCCESS)
            return fail(ERR_CONVERSION, "the function that %s \"%s\" returned %d",
                        writing ? "writes" : "reads", datarep->name, code);
    }
    return OK;
}

static enum status convert(struct datarep *datarep, bool writing, const struct buffer *buffer,
                           int64_t items, char *packed)
{
    int64_t bytes;
    TRY(datatype_bytes_of(buffer->type, items, &bytes));
    if (!users(datarep)->convert[writing] && !users(datarep)->convert_large[writing])
        return copy(datarep, writing, buffer, bytes, packed);
    if (buffer->memory == MEMORY_HOST)
        return call(datarep, writing, buffer, items, packed);

    struct buffer on_host;
    void *memory = buffer_allocate(buffer->type, buffer->count, &on_host);
    if (!memory)
        return ERR_NO_MEM;
    if (writing)
        buffer_copy(&on_host, buffer, bytes);
    enum status status = call(datarep, writing, &on_host, items, packed);
    if (status == OK && !writing)
        buffer_copy(buffer, &on_host, bytes);
    free(memory);
    return status;
}

static enum status add(const char *name, struct users_datarep own)
{
    if (!*name || strlen(name) >= MPI_MAX_DATAREP_STRING)
        return fail(ERR_ARG, "a data representation's name must have 1 to %d characters",
                    MPI_MAX_DATAREP_STRING - 1);
    if (!own.extent)
        return fail(ERR_ARG, "the argument `dtype_file_extent_fn` is NULL");
    if (datarep_find(name))
        return fail(ERR_DUP_DATAREP, "the data representation \"%s\" exists already", name);
    own.datarep = (struct datarep){text_clone(name), measure, convert, NULL};
    datarep_register(&((struct users_datarep *)memory_clone(&own, sizeof own))->datarep);
    return OK;
}

enum status mpi_register_datarep(const char *name, MPI_Datarep_conversion_function *read,
                                 MPI_Datarep_conversion_function *write,
                                 MPI_Datarep_extent_function *extent, void *state)
{
    return add(name,
               (struct users_datarep){.convert = {read, write}, .extent = extent, .state = state});
}

enum status mpi_register_datarep_c(const char *name, MPI_Datarep_conversion_function_c *read,
                                   MPI_Datarep_conversion_function_c *write,
                                   MPI_Datarep_extent_function *extent, void *state)
{
    return add(name, (struct users_datarep){
                         .convert_large = {read, write}, .extent = extent, .state = state});
}
