/* Arrays moved piece by piece, as sweeps.go describes. */
#include "bench.h"

static struct call {
    hsize_t start[3], stride[3], count[3], from, to;
} *calls;
static size_t call_count;

static hsize_t least(hsize_t a, hsize_t b) { return a < b ? a : b; }

static void list_calls(void)
{
    hsize_t grid[3], pieces = 1, at = 0;
    for (int i = 0; i < task.dims; i++)
        pieces *= grid[i] = (task.shape[i] + task.piece[i] - 1) / task.piece[i];
    hsize_t used = least(task.count, pieces);
    calls = allocate(used * sizeof *calls);
    for (hsize_t k = task.rank; k - task.rank < used; k += task.ranks) {
        struct call *c = calls + call_count++;
        hsize_t rest = task.shuffled ? k * 2654435761u % pieces : k, elements = k < used;
        for (int i = task.dims - 1; i >= 0; rest /= grid[i--]) {
            hsize_t n = grid[i], first = task.cyclic ? rest % n : rest % n * task.piece[i], left = task.shape[i] - first;
            c->start[i] = first;
            c->stride[i] = task.cyclic ? n : 1;
            elements *= c->count[i] = task.cyclic ? (left + n - 1) / n : least(left, task.piece[i]);
        }
        c->from = at;
        c->to = at += elements;
    }
}

static hid_t swept_array(hid_t file, int n)
{
    char name[32];
    sprintf(name, "data%d", n);
    if (!task.writing || task.editing)
        return H5Dopen2(file, name, H5P_DEFAULT);
    if (task.appended)
        return create_array(file, name, (hsize_t[]){0, task.shape[1], task.shape[2]},
                            (hsize_t[]){H5S_UNLIMITED, task.shape[1], task.shape[2]});
    return create_array(file, name, task.shape, NULL);
}

static void sweep(hid_t file)
{
    hid_t arrays[task.arrays];
    for (int n = 0; n < task.arrays; n++)
        arrays[n] = swept_array(file, n);
    hid_t space = H5Dget_space(arrays[0]), memory = H5Screate_simple(task.dims, calls->count, NULL);
    hsize_t shape[] = {0, task.shape[1], task.shape[2]}, last = task.count * task.piece[0];
    bool appending = task.appended && task.writing;
    for (struct call *c = calls; c < calls + call_count; c++) {
        if (appending) {
            shape[0] = least(shape[0] + task.ranks * task.piece[0], least(last, task.shape[0]));
            H5Sset_extent_simple(space, task.dims, shape, (hsize_t[]){H5S_UNLIMITED, shape[1], shape[2]});
        }
        if (c > calls && memcmp(c->count, c[-1].count, sizeof c->count))
            H5Sset_extent_simple(memory, task.dims, c->count, NULL);
        if (c->from < c->to)
            H5Sselect_hyperslab(space, H5S_SELECT_SET, c->start, c->stride, c->count, NULL);
        else
            H5Sselect_none(space), H5Sselect_none(memory);
        for (int n = 0; n < task.arrays; n++) {
            float *values = (float *)job.buf + n * calls[call_count - 1].to + c->from;
            if (appending)
                H5Dset_extent(arrays[n], shape);
            if (task.writing)
                H5Dwrite(arrays[n], H5T_NATIVE_FLOAT, memory, space, task.transfer, values);
            else
                H5Dread(arrays[n], H5T_NATIVE_FLOAT, memory, space, task.transfer, values);
        }
        if (task.flushed && task.writing)
            H5Fflush(file, H5F_SCOPE_LOCAL);
    }
    H5Sclose(memory);
    H5Sclose(space);
    for (int n = 0; n < task.arrays; n++)
        H5Dclose(arrays[n]);
}

void prepare_sweep(void)
{
    list_calls();
    if (task.editing && *task.filter) /* a write alone does not load a plugin */
        H5Zfilter_avail(strcmp(task.filter, "zstd") ? LZ4 : ZSTD);
    float *out = allocate_job(task.arrays * calls[call_count - 1].to * sizeof *out);
    for (struct call *c = calls; c < calls + call_count; c++)
        for (hsize_t i = 0; i < c->to - c->from; i++) {
            hsize_t at[3] = {0}, rest = i;
            for (int axis = task.dims - 1; axis >= 0; rest /= c->count[axis--])
                at[3 - task.dims + axis] = c->start[axis] + rest % c->count[axis] * c->stride[axis];
            *out++ = (edited() ? -1 : 1) * field(at[0], at[1], at[2]);
        }
    for (size_t n = 1, each = job.bytes / task.arrays; n < (size_t)task.arrays; n++)
        memcpy((char *)job.buf + n * each, job.buf, each);
    job.write = job.read = sweep;
}
