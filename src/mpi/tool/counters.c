#include "mpi/tool/counters.h"

#include <string.h>

#include "mpi/bodies.h"
#include "mpi/tool/enums.h"
#include "mpi/tool/tool.h"
#include "mpi/tool/watch.h"
#include "pml/failure.h"
#include "pml/match.h"
#include "pml/waits.h"

static uint64_t calls(void)
{
    return record.call_count;
}

static uint64_t vain_calls(void)
{
    return record.vain_calls;
}

static uint64_t last_call(void)
{
    const struct call *call = record_last_call(&record);
    return call ? watch_function_of(call) : 0;
}

static uint64_t packets(void)
{
    return record.packets;
}

static uint64_t packets_sent(int peer)
{
    return traffic[peer].sent;
}

static uint64_t packets_received(int peer)
{
    return traffic[peer].received;
}

static uint64_t posted_receives(void)
{
    return mpi_phase == PHASE_RUNNING ? matching.posted.entries : 0;
}

static uint64_t unexpected_messages(void)
{
    return mpi_phase == PHASE_RUNNING ? matching.unexpected.entries / 2 : 0; /* two chains each */
}

static uint64_t lost_peers(void)
{
    return failures.count;
}

static const struct counter counters[] = {
    {"calls", "calls", MPI_T_PVAR_CLASS_COUNTER, MPI_UNSIGNED_LONG_LONG, .read = calls,
     .help = "Calls that this process has made."},
    {"local_calls", "calls", MPI_T_PVAR_CLASS_COUNTER, MPI_UNSIGNED_LONG_LONG, .read = vain_calls,
     .help = "Those calls that only poll, or move none of the application's data."},
    {"time_in_calls", "calls", MPI_T_PVAR_CLASS_TIMER, MPI_DOUBLE, .read = watch_time_in_calls,
     .help = "Seconds spent in calls that have returned, summed over threads."},
    {"last_call", "calls", MPI_T_PVAR_CLASS_STATE, MPI_INT, .read = last_call,
     .help = "The function that was called last."},
    {"packets", "messages", MPI_T_PVAR_CLASS_COUNTER, MPI_UNSIGNED_LONG_LONG, .read = packets,
     .help = "Packets sent and received, those of the protocols included."},
    {"packets_sent", "messages", MPI_T_PVAR_CLASS_COUNTER, MPI_UNSIGNED, .read_peer = packets_sent,
     .help = "Packets sent to the process of each rank, on whatever communicator."},
    {"packets_received", "messages", MPI_T_PVAR_CLASS_COUNTER, MPI_UNSIGNED,
     .read_peer = packets_received,
     .help = "Packets received from the process of each rank, on whatever communicator."},
    {"posted_receives", "messages", MPI_T_PVAR_CLASS_LEVEL, MPI_UNSIGNED_LONG_LONG,
     .read = posted_receives, .help = "Receives that no message has matched yet."},
    {"unexpected_messages", "messages", MPI_T_PVAR_CLASS_LEVEL, MPI_UNSIGNED_LONG_LONG,
     .read = unexpected_messages, .help = "Messages that have arrived, and wait for a receive."},
    {"lost_peers", "messages", MPI_T_PVAR_CLASS_LEVEL, MPI_UNSIGNED_LONG_LONG, .read = lost_peers,
     .help = "Processes that this one knows to have failed."},
};

const struct counter *counter_at(int index)
{
    return (size_t)index < COUNT_OF(counters) ? &counters[index] : NULL;
}

int mpi_t_pvar_get_num(int *num_pvar)
{
    return tool_give_int(num_pvar, COUNT_OF(counters));
}

int mpi_t_pvar_get_index(const char *name, int var_class, int *pvar_index)
{
    if (!name)
        return MPI_T_ERR_INVALID;
    for (int index = 0; counter_at(index); index++)
        if (counters[index].var_class == var_class && !strcmp(counters[index].name, name))
            return tool_give_int(pvar_index, index);
    return MPI_T_ERR_INVALID_NAME;
}

int mpi_t_pvar_get_info(int pvar_index, char *name, int *name_len, int *verbosity, int *var_class,
                        MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                        int *bind, int *readonly, int *continuous, int *atomic)
{
    const struct counter *counter = counter_at(pvar_index);
    if (!counter)
        return MPI_T_ERR_INVALID_INDEX;
    tool_give_text(name, name_len, counter->name);
    tool_give_text(desc, desc_len, counter->help);
    GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    GIVE(var_class, counter->var_class);
    GIVE(datatype, counter->datatype);
    GIVE(enumtype, counter->read == last_call ? enum_handle(ENUM_FUNCTIONS) : MPI_T_ENUM_NULL);
    GIVE(bind, counter->read_peer ? MPI_T_BIND_MPI_COMM : MPI_T_BIND_NO_OBJECT);
    GIVE(readonly, !counter_accumulates(counter));
    GIVE(continuous, !counter_accumulates(counter));
    GIVE(atomic, counter_accumulates(counter));
    return MPI_SUCCESS;
}
