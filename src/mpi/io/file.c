/* Opening and closing files, and their views, pointers and other properties. */
#include "io/file.h"

#include "comm/group.h"
#include "mpi/bodies.h"
#include "mpi/comm/checks.h"
#include "mpi/datatype/recipe.h"
#include "mpi/io/stored.h"
#include "mpi/raise.h"

_Static_assert(MODE_APPEND == MPI_MODE_APPEND && MODE_CREATE == MPI_MODE_CREATE &&
                   MODE_DELETE_ON_CLOSE == MPI_MODE_DELETE_ON_CLOSE && MODE_EXCL == MPI_MODE_EXCL &&
                   MODE_RDONLY == MPI_MODE_RDONLY && MODE_RDWR == MPI_MODE_RDWR &&
                   MODE_SEQUENTIAL == MPI_MODE_SEQUENTIAL && MODE_WRONLY == MPI_MODE_WRONLY &&
                   FROM_CURRENT == MPI_SEEK_CUR && FROM_END == MPI_SEEK_END &&
                   FROM_START == MPI_SEEK_SET && DISPLACEMENT_CURRENT == MPI_DISPLACEMENT_CURRENT,
               "constants pass untranslated");

enum status mpi_file_open(struct comm *comm, const char *filename, int amode,
                          const struct info *info, MPI_File *fh)
{
    struct file *file;
    *fh = MPI_FILE_NULL;
    TRY(check_intra(comm));
    TRY(file_open(comm, filename, amode, info, &file));
    *fh = (MPI_File)file->comm->dressing.handle;
    return OK;
}

static enum status check_no_split(const struct file *file)
{
    if (file->split)
        return fail(ERR_FILE_IN_USE, "a split collective on the file has begun, but not ended");
    return OK;
}

enum status mpi_file_close(MPI_File *fh)
{
    struct file *file;
    TRY(mpi_find_file(*fh, &file));
    TRY(mpi_blame(file->comm, check_no_split(file)));
    enum status status = mpi_blame(file->comm, file_close(file));
    file_free(file);
    *fh = MPI_FILE_NULL;
    return status;
}

enum status mpi_file_delete(const char *filename, const struct info *info)
{
    (void)info;
    return storage_delete(filename);
}

enum status mpi_file_set_size(struct file *file, MPI_Offset size)
{
    return file_resize(file, size, false);
}

enum status mpi_file_preallocate(struct file *file, MPI_Offset size)
{
    return file_resize(file, size, true);
}

enum status mpi_file_get_size(const struct file *file, MPI_Offset *size)
{
    return storage_size(&file->storage, size);
}

enum status mpi_file_get_group(const struct file *file, MPI_Group *group)
{
    return mpi_comm_group(file->comm, group);
}

enum status mpi_file_get_amode(const struct file *file, int *amode)
{
    *amode = file->mode;
    return OK;
}

enum status mpi_file_set_info(struct file *file, const struct info *info)
{
    file_hints_apply(&file->hints, info, file_team(file)->size);
    return OK;
}

enum status mpi_file_get_info(const struct file *file, MPI_Info *info_used)
{
    *info_used = mpi_info_handle(file_hints_in_use(&file->hints, file->storage.name));
    return OK;
}

enum status mpi_file_set_atomicity(struct file *file, int flag)
{
    return file_set_atomic(file, flag);
}

enum status mpi_file_get_atomicity(const struct file *file, int *flag)
{
    *flag = file->atomic;
    return OK;
}

enum status mpi_file_sync(struct file *file)
{
    return file_sync(file);
}

static enum status complete_view(const struct file *file, const char *datarep,
                                 struct view_call *call)
{
    TRY(check_no_split(file));
    if (!call->etype->committed || !call->filetype->committed)
        return fail(ERR_TYPE, "the %s is not committed: call MPI_Type_commit",
                    call->etype->committed ? "filetype" : "etype");
    call->datarep = datarep_find(datarep);
    if (!call->datarep)
        return fail(ERR_UNSUPPORTED_DATAREP,
                    "the data representation \"%.128s\" is not \"native\", \"internal\" or "
                    "\"external32\", and was not registered",
                    datarep);
    TRY(stored_type(call->datarep, call->etype, &call->stored_etype));
    return stored_type(call->datarep, call->filetype, &call->stored_filetype);
}

enum status mpi_file_set_view(struct file *file, MPI_Offset disp, struct datatype *etype,
                              struct datatype *filetype, const char *datarep,
                              const struct info *info)
{
    struct view_call call = {OK, disp, etype, filetype, datatype_byte, datatype_byte, NULL};
    call.checked = complete_view(file, datarep, &call);
    enum status status = file_set_view(file, &call, info);
    datatype_release(call.stored_etype);
    datatype_release(call.stored_filetype);
    return status;
}

enum status mpi_file_get_view(const struct file *file, MPI_Offset *disp, MPI_Datatype *etype,
                              MPI_Datatype *filetype, char *datarep)
{
    *disp = file->view.displacement;
    *etype = mpi_datatype_hand_back(file->etype);
    *filetype = mpi_datatype_hand_back(file->filetype);
    mpi_give_text(datarep, MPI_MAX_DATAREP_STRING, file->datarep->name);
    return OK;
}

enum status mpi_file_get_type_extent(const struct file *file, struct datatype *type,
                                     MPI_Count *extent)
{
    struct datatype *stored;
    TRY(stored_type(file->datarep, type, &stored));
    *extent = stored->extent;
    datatype_release(stored);
    return OK;
}

enum status mpi_file_seek(struct file *file, MPI_Offset offset, int whence)
{
    return file_seek(file, offset, whence);
}

enum status mpi_file_seek_shared(struct file *file, MPI_Offset offset, int whence)
{
    return file_seek_shared(file, offset, whence);
}

enum status mpi_file_get_position(const struct file *file, MPI_Offset *offset)
{
    TRY(file_check_random(file));
    *offset = file->position / file->view.unit;
    return OK;
}

enum status mpi_file_get_position_shared(struct file *file, MPI_Offset *offset)
{
    int64_t position;
    TRY(pointer_advance(&file->shared, 0, &position));
    *offset = position / file->view.unit;
    return OK;
}

enum status mpi_file_get_byte_offset(const struct file *file, MPI_Offset offset, MPI_Offset *disp)
{
    return file_offset_of(file, offset, disp);
}
