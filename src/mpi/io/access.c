/* Reading and writing. */
#include "io/access.h"

#include "io/collective.h"
#include "mpi/bodies.h"
#include "mpi/outcome.h"

/* A call is a sum of these. Without a pointer, it has an explicit offset. */
enum { READ = 0, WRITE = 1, OWN_POINTER = 2, SHARED_POINTER = 4, TOGETHER = 8 };

struct transfer {
    struct file *file;
    int kind;
    MPI_Offset offset;
    const void *address;
    MPI_Count count;
    struct datatype *type;
};

/* A pointer moves by what was asked for, however much there is in the file. */
static enum status place(const struct transfer *transfer, struct access *access)
{
    struct file *file = transfer->file;
    int64_t position = file->position;
    if (transfer->kind & SHARED_POINTER) {
        TRY(access_place(access, 0)); /* so that what cannot fit leaves the pointer alone */
        TRY(transfer->kind & TOGETHER ? file_take_turn(file, access->bytes, &position)
                                      : pointer_advance(&file->shared, access->bytes, &position));
        return access_place(access, position);
    }
    TRY(file_check_random(file));
    if (!(transfer->kind & OWN_POINTER))
        TRY(file_position_of(file, transfer->offset, &position));
    TRY(access_place(access, position));
    if (transfer->kind & OWN_POINTER)
        file->position += access->bytes;
    return OK;
}

static enum status prepare(const struct transfer *transfer, struct access *access)
{
    *access = (struct access){.file = transfer->file, .writing = transfer->kind & WRITE};
    TRY(mpi_buffer(transfer->address, transfer->count, transfer->type, &access->buffer));
    TRY(access_measure(access));
    return place(transfer, access);
}

/* The status has the count even after a failure. */
static enum status submit(struct transfer transfer, struct form form)
{
    struct access access;
    struct outcome outcome = OUTCOME_EMPTY;
    bool together = transfer.kind & TOGETHER;
    enum status status = prepare(&transfer, &access);
    if (form.kind == FORM_NONBLOCKING) {
        TRY(status);
        *form.request =
            mpi_request_handle(together ? collective_start(&access) : access_request(&access));
        return OK;
    }
    if (status == OK)
        status = together ? collective_run(&access, &outcome.bytes)
                          : access_run(&access, &outcome.bytes);
    mpi_status_fill(form.status, &outcome);
    return status;
}

static enum status begin(struct transfer transfer)
{
    struct file *file = transfer.file;
    struct access access;
    if (file->split)
        return fail(ERR_IO, "the file's last split collective has not ended");
    TRY(prepare(&transfer, &access));
    file->split = collective_start(&access);
    file->split_kind = transfer.kind;
    return OK;
}

static enum status end(struct file *file, int kind, const void *buf UNUSED, MPI_Status *status)
{
    struct request *request = file->split;
    if (!request || file->split_kind != kind)
        return fail(ERR_IO, "no split collective of this kind has begun on the file");
    file->split = NULL;
    request_wait(request);
    mpi_status_fill(status, &request->outcome);
    return request_finish(request);
}

enum status mpi_file_read_at(struct file *file, MPI_Offset offset, void *buf, MPI_Count count,
                             struct datatype *type, struct form form)
{
    return submit((struct transfer){file, READ, offset, buf, count, type}, form);
}

enum status mpi_file_write_at(struct file *file, MPI_Offset offset, const void *buf,
                              MPI_Count count, struct datatype *type, struct form form)
{
    return submit((struct transfer){file, WRITE, offset, buf, count, type}, form);
}

enum status mpi_file_read_at_all(struct file *file, MPI_Offset offset, void *buf, MPI_Count count,
                                 struct datatype *type, struct form form)
{
    return submit((struct transfer){file, READ | TOGETHER, offset, buf, count, type}, form);
}

enum status mpi_file_read_at_all_begin(struct file *file, MPI_Offset offset, void *buf,
                                       MPI_Count count, struct datatype *type)
{
    return begin((struct transfer){file, READ | TOGETHER, offset, buf, count, type});
}

enum status mpi_file_read_at_all_end(struct file *file, void *buf, MPI_Status *status)
{
    return end(file, READ | TOGETHER, buf, status);
}

enum status mpi_file_write_at_all(struct file *file, MPI_Offset offset, const void *buf,
                                  MPI_Count count, struct datatype *type, struct form form)
{
    return submit((struct transfer){file, WRITE | TOGETHER, offset, buf, count, type}, form);
}

enum status mpi_file_write_at_all_begin(struct file *file, MPI_Offset offset, const void *buf,
                                        MPI_Count count, struct datatype *type)
{
    return begin((struct transfer){file, WRITE | TOGETHER, offset, buf, count, type});
}

enum status mpi_file_write_at_all_end(struct file *file, const void *buf, MPI_Status *status)
{
    return end(file, WRITE | TOGETHER, buf, status);
}

enum status mpi_file_read(struct file *file, void *buf, MPI_Count count, struct datatype *type,
                          struct form form)
{
    return submit((struct transfer){file, READ | OWN_POINTER, 0, buf, count, type}, form);
}

enum status mpi_file_write(struct file *file, const void *buf, MPI_Count count,
                           struct datatype *type, struct form form)
{
    return submit((struct transfer){file, WRITE | OWN_POINTER, 0, buf, count, type}, form);
}

enum status mpi_file_read_all(struct file *file, void *buf, MPI_Count count, struct datatype *type,
                              struct form form)
{
    return submit((struct transfer){file, READ | OWN_POINTER | TOGETHER, 0, buf, count, type},
                  form);
}

enum status mpi_file_read_all_begin(struct file *file, void *buf, MPI_Count count,
                                    struct datatype *type)
{
    return begin((struct transfer){file, READ | OWN_POINTER | TOGETHER, 0, buf, count, type});
}

enum status mpi_file_read_all_end(struct file *file, void *buf, MPI_Status *status)
{
    return end(file, READ | OWN_POINTER | TOGETHER, buf, status);
}

enum status mpi_file_write_all(struct file *file, const void *buf, MPI_Count count,
                               struct datatype *type, struct form form)
{
    return submit((struct transfer){file, WRITE | OWN_POINTER | TOGETHER, 0, buf, count, type},
                  form);
}

enum status mpi_file_write_all_begin(struct file *file, const void *buf, MPI_Count count,
                                     struct datatype *type)
{
    return begin((struct transfer){file, WRITE | OWN_POINTER | TOGETHER, 0, buf, count, type});
}

enum status mpi_file_write_all_end(struct file *file, const void *buf, MPI_Status *status)
{
    return end(file, WRITE | OWN_POINTER | TOGETHER, buf, status);
}

enum status mpi_file_read_shared(struct file *file, void *buf, MPI_Count count,
                                 struct datatype *type, struct form form)
{
    return submit((struct transfer){file, READ | SHARED_POINTER, 0, buf, count, type}, form);
}

enum status mpi_file_write_shared(struct file *file, const void *buf, MPI_Count count,
                                  struct datatype *type, struct form form)
{
    return submit((struct transfer){file, WRITE | SHARED_POINTER, 0, buf, count, type}, form);
}

enum status mpi_file_read_ordered(struct file *file, void *buf, MPI_Count count,
                                  struct datatype *type, struct form form)
{
    return submit((struct transfer){file, READ | SHARED_POINTER | TOGETHER, 0, buf, count, type},
                  form);
}

enum status mpi_file_read_ordered_begin(struct file *file, void *buf, MPI_Count count,
                                        struct datatype *type)
{
    return begin((struct transfer){file, READ | SHARED_POINTER | TOGETHER, 0, buf, count, type});
}

enum status mpi_file_read_ordered_end(struct file *file, void *buf, MPI_Status *status)
{
    return end(file, READ | SHARED_POINTER | TOGETHER, buf, status);
}

enum status mpi_file_write_ordered(struct file *file, const void *buf, MPI_Count count,
                                   struct datatype *type, struct form form)
{
    return submit((struct transfer){file, WRITE | SHARED_POINTER | TOGETHER, 0, buf, count, type},
                  form);
}

enum status mpi_file_write_ordered_begin(struct file *file, const void *buf, MPI_Count count,
                                         struct datatype *type)
{
    return begin((struct transfer){file, WRITE | SHARED_POINTER | TOGETHER, 0, buf, count, type});
}

enum status mpi_file_write_ordered_end(struct file *file, const void *buf, MPI_Status *status)
{
    return end(file, WRITE | SHARED_POINTER | TOGETHER, buf, status);
}
