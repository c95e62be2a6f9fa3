/* An array moved piece by piece, as sweeps.go describes. */
#include "bench.h"

static struct call {
    hsize_t start[3], stride[3], count[3], from, to;
} *calls;
static size_t call_count;

static void list_calls(void)
{
    hsize_t grid[3], pieces = 1, at = 0;
    for (int i = 0; i < task.dims; i++)
        pieces *= grid[i] = (task.shape[i] + task.piece[i] - 1) / task.piece[i];
    hsize_t used = (hsize_t)task.count < pieces ? (hsize_t)task.count : pieces;
    calls = allocate(used * sizeof *calls);
    for (hsize_t k = task.rank; k - task.rank < used; k += task.ranks) {
        struct call *c = calls + call_count++;
        hsize_t rest = task.shuffled ? k * 2654435761u % pieces : k, elements = k < used;
        for (int i = task.dims - 1; i >= 0; rest /= grid[i--]) {
            hsize_t n = grid[i], first = task.cyclic ? rest % n : rest % n * task.piece[i], left = task.shape[i] - first;
            c->start[i] = first;
            c->stride[i] = task.cyclic ? n : 1;
            elements *= c->count[i] = task.cyclic ? (left + n - 1) / n : left < task.piece[i] ? left : task.piece[i];
        }
        c->from = at;
        c->to = at += elements;
    }
}

static void sweep(hid_t file)
{
    hid_t d = task.writing && !task.editing ? create_array(file, task.shape, NULL) : H5Dopen2(file, "data", H5P_DEFAULT);
    hid_t space = H5Dget_space(d), memory = H5Screate_simple(task.dims, calls->count, NULL);
    for (struct call *c = calls; c < calls + call_count; c++) {
        if (c > calls && memcmp(c->count, c[-1].count, sizeof c->count))
            H5Sset_extent_simple(memory, task.dims, c->count, NULL);
        if (c->from < c->to)
            H5Sselect_hyperslab(space, H5S_SELECT_SET, c->start, c->stride, c->count, NULL);
        else
            H5Sselect_none(space), H5Sselect_none(memory);
        if (task.writing)
            H5Dwrite(d, H5T_NATIVE_FLOAT, memory, space, task.transfer, (float *)job.buf + c->from);
        else
            H5Dread(d, H5T_NATIVE_FLOAT, memory, space, task.transfer, (float *)job.buf + c->from);
    }
    H5Sclose(memory);
    H5Sclose(space);
    H5Dclose(d);
}

void prepare_sweep(void)
{
    list_calls();
    if (task.editing && *task.filter) /* a write alone does not load a plugin */
        H5Zfilter_avail(strcmp(task.filter, "zstd") ? LZ4 : ZSTD);
    float *out = allocate_job(calls[call_count - 1].to * sizeof *out);
    for (struct call *c = calls; c < calls + call_count; c++)
        for (hsize_t i = 0; i < c->to - c->from; i++) {
            hsize_t at[3] = {0}, rest = i;
            for (int axis = task.dims - 1; axis >= 0; rest /= c->count[axis--])
                at[3 - task.dims + axis] = c->start[axis] + rest % c->count[axis] * c->stride[axis];
            *out++ = (edited() ? -1 : 1) * field(at[0], at[1], at[2]);
        }
    job.write = job.read = sweep;
}
