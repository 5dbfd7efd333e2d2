#include "mpi/tool/events.h"

#include <stddef.h>
#include <string.h>

#include "base/clock.h"
#include "mpi/bodies.h"
#include "mpi/tool/enums.h"
#include "mpi/tool/tool.h"

static const struct event_type types[] = {
    {"call_entered", .help = "An MPI call begins."},
    {"call_returned", .returned = true, .help = "An MPI call returns."},
    {"comm_call_entered", .on_comm = true, .help = "An MPI call on the communicator begins."},
    {"comm_call_returned", .on_comm = true, .returned = true,
     .help = "An MPI call on the communicator returns."},
};

static const struct field {
    MPI_Datatype datatype;
    size_t offset, bytes;
} elements[] = {
    {MPI_UNSIGNED_LONG_LONG, offsetof(struct event_data, context), sizeof(unsigned long long)},
    {MPI_COUNT, offsetof(struct event_data, bytes), sizeof(MPI_Count)},
    {MPI_INT, offsetof(struct event_data, function), sizeof(int)},
    {MPI_INT, offsetof(struct event_data, peer), sizeof(int)},
    {MPI_INT, offsetof(struct event_data, tag), sizeof(int)},
};

const struct event_type *event_type_at(int index)
{
    return (size_t)index < COUNT_OF(types) ? &types[index] : NULL;
}

int mpi_t_event_get_num(int *num_events)
{
    return tool_give_int(num_events, COUNT_OF(types));
}

int mpi_t_event_get_index(const char *name, int *event_index)
{
    if (!name)
        return MPI_T_ERR_INVALID;
    for (int index = 0; event_type_at(index); index++)
        if (!strcmp(types[index].name, name))
            return tool_give_int(event_index, index);
    return MPI_T_ERR_INVALID_NAME;
}

int mpi_t_event_get_info(int event_index, char *name, int *name_len, int *verbosity,
                         MPI_Datatype array_of_datatypes[], MPI_Aint array_of_displacements[],
                         int *num_elements, MPI_T_enum *enumtype, MPI_Info *info, char *desc,
                         int *desc_len, int *bind)
{
    const struct event_type *type = event_type_at(event_index);
    if (!type)
        return MPI_T_ERR_INVALID_INDEX;
    tool_give_text(name, name_len, type->name);
    tool_give_text(desc, desc_len, type->help);
    int room = num_elements && (array_of_datatypes || array_of_displacements) ? *num_elements : 0;
    for (int i = 0; i < MIN(room, (int)COUNT_OF(elements)); i++) {
        if (array_of_datatypes)
            array_of_datatypes[i] = elements[i].datatype;
        if (array_of_displacements)
            array_of_displacements[i] = (MPI_Aint)elements[i].offset;
    }
    GIVE(num_elements, COUNT_OF(elements));
    GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    GIVE(enumtype, enum_handle(ENUM_EVENT_ELEMENTS));
    GIVE(bind, type->on_comm ? MPI_T_BIND_MPI_COMM : MPI_T_BIND_NO_OBJECT);
    return info ? tool_give_hints(info) : MPI_SUCCESS;
}

static int copy_part(MPI_T_event_instance instance, size_t offset, size_t bytes, void *buffer)
{
    const struct event *event = listeners_find_event(instance);
    if (!event)
        return MPI_T_ERR_INVALID_HANDLE;
    if (!buffer)
        return MPI_T_ERR_INVALID;
    memcpy(buffer, (const char *)event + offset, bytes);
    return MPI_SUCCESS;
}

int mpi_t_event_read(MPI_T_event_instance event_instance, int element_index, void *buffer)
{
    if ((size_t)element_index >= COUNT_OF(elements))
        return MPI_T_ERR_INVALID_INDEX;
    const struct field *element = &elements[element_index];
    return copy_part(event_instance, offsetof(struct event, data) + element->offset, element->bytes,
                     buffer);
}

/* A tool sizes its buffer by the last element, so the padding after that stays behind. */
int mpi_t_event_copy(MPI_T_event_instance event_instance, void *buffer)
{
    const struct field *last = &elements[COUNT_OF(elements) - 1];
    return copy_part(event_instance, offsetof(struct event, data), last->offset + last->bytes,
                     buffer);
}

int mpi_t_event_get_timestamp(MPI_T_event_instance event_instance, MPI_Count *event_timestamp)
{
    return copy_part(event_instance, offsetof(struct event, time), sizeof *event_timestamp,
                     event_timestamp);
}

int mpi_t_event_get_source(MPI_T_event_instance event_instance, int *source_index)
{
    if (!listeners_find_event(event_instance))
        return MPI_T_ERR_INVALID_HANDLE;
    return tool_give_int(source_index, SOURCE_CALLS);
}

int mpi_t_source_get_num(int *num_sources)
{
    return tool_give_int(num_sources, 1);
}

int mpi_t_source_get_info(int source_index, char *name, int *name_len, char *desc, int *desc_len,
                          MPI_T_source_order *ordering, MPI_Count *ticks_per_second,
                          MPI_Count *max_ticks, MPI_Info *info)
{
    if (source_index != SOURCE_CALLS)
        return MPI_T_ERR_INVALID_INDEX;
    tool_give_text(name, name_len, "calls");
    tool_give_text(desc, desc_len, "The calls of this process, by the host's monotonic clock.");
    GIVE(ordering, MPI_T_SOURCE_ORDERED);
    GIVE(ticks_per_second, SECOND);
    GIVE(max_ticks, INT64_MAX);
    return info ? tool_give_hints(info) : MPI_SUCCESS;
}

int mpi_t_source_get_timestamp(int source_index, MPI_Count *timestamp)
{
    if (source_index != SOURCE_CALLS)
        return MPI_T_ERR_INVALID_INDEX;
    GIVE(timestamp, clock_now());
    return timestamp ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}
