/* The workloads on one dataset. arrays.go describes each. */
#include "bench.h"

#include <math.h>

enum { BOX_SIDE = 12 };

static hid_t stored_type, memory_type;
static hsize_t start[3], size[3]; /* this rank's box */
static hsize_t *coords;
static hsize_t length; /* of buf, where it is a list */

/* Sets the selection in the file, and returns the dataspace of buf. */
static hid_t (*choose)(hid_t space);

hid_t create_array(hid_t file, const char *name, const hsize_t *shape, const hsize_t *max)
{
    hid_t properties = dataset_properties(), space = H5Screate_simple(task.dims, shape, max);
    if (task.chunks[0])
        H5Pset_chunk(properties, task.dims, task.chunks);
    if (!strcmp(task.format, "implicit"))
        H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    if (!strcmp(task.filter, "fletcher32"))
        H5Pset_fletcher32(properties);
    else if (!strcmp(task.filter, "blosc"))
        H5Pset_filter(properties, BLOSC, H5Z_FLAG_OPTIONAL, 7, (unsigned[]){0, 0, 0, 0, 5, 1, 1});
    else if (!strcmp(task.filter, "bitshuffle"))
        H5Pset_filter(properties, BITSHUFFLE, H5Z_FLAG_MANDATORY, 2, (unsigned[]){0, 2});
    else if (*task.filter)
        H5Pset_shuffle(properties);
    if (!strcmp(task.filter, "lz4"))
        H5Pset_filter(properties, LZ4, H5Z_FLAG_MANDATORY, 0, NULL);
    if (!strcmp(task.filter, "gzip"))
        H5Pset_deflate(properties, 4);
    if (!strcmp(task.filter, "zstd"))
        H5Pset_filter(properties, ZSTD, H5Z_FLAG_MANDATORY, 1, (unsigned[]){3});
    hid_t d = H5Dcreate2(file, name, stored_type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    H5Sclose(space);
    H5Pclose(properties);
    return d;
}

static void move(hid_t file)
{
    bool both = !strcmp(task.format, "btree2"), first = both || !strcmp(task.format, "extensible");
    hsize_t max[] = {first ? H5S_UNLIMITED : task.shape[0], both ? H5S_UNLIMITED : task.shape[1], task.shape[2]};
    hid_t d = task.writing ? create_array(file, "data", task.shape, max) : H5Dopen2(file, "data", H5P_DEFAULT);
    hid_t space = H5Dget_space(d), memory = choose(space);
    if (task.writing)
        H5Dwrite(d, memory_type, memory, space, task.transfer, job.buf);
    else
        H5Dread(d, memory_type, memory, space, task.transfer, job.buf);
    H5Sclose(memory);
    H5Sclose(space);
    H5Dclose(d);
}

static void split(int axis)
{
    start[axis] = task.shape[axis] * task.rank / task.ranks;
    size[axis] = task.shape[axis] * (task.rank + 1) / task.ranks - start[axis];
}

static hid_t list(void) { return H5Screate_simple(1, &length, NULL); }

static float value(hsize_t z, hsize_t y, hsize_t x)
{
    union { float f; uint32_t bits; } v = {field(z, y, x)};
    if (task.rounded)
        v.bits = (v.bits + 0x800) & ~0xfffu;
    return v.f;
}

static hid_t choose_slab(hid_t space)
{
    if (task.ranks > 1)
        H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, size, NULL);
    return H5Screate_simple(task.dims, size, NULL);
}

static float *middle_plane(void) { return (float *)job.buf + size[0] / 2 * size[1] * size[2]; }

static void write_middle_plane(hid_t file)
{
    hsize_t plane[] = {1, size[1], size[2]};
    hid_t d = H5Dopen2(file, "data", H5P_DEFAULT), space = H5Dget_space(d), memory = H5Screate_simple(3, plane, NULL);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){size[0] / 2, 0, 0}, NULL, plane, NULL);
    H5Dwrite(d, memory_type, memory, space, H5P_DEFAULT, middle_plane());
    H5Sclose(memory);
    H5Sclose(space);
    H5Dclose(d);
}

static void slabs(void)
{
    split(0);
    bool flat = task.dims == 2, whole_numbers = !strcmp(task.stored, "i16be");
    hsize_t planes = flat ? 1 : size[0], rows = size[task.dims - 2], columns = size[task.dims - 1];
    float *out = allocate_job(planes * rows * columns * sizeof *out);
    for (hsize_t z = 0; z < planes; z++)
        for (hsize_t y = 0; y < rows; y++)
            for (hsize_t x = 0; x < columns; x++) {
                float v = value(start[0] + z, y, x);
                *out++ = whole_numbers ? floorf(v * 256) : v;
            }
    for (hsize_t i = 0; edited() && i < rows * columns; i++)
        middle_plane()[i] *= -1;
    if (task.editing)
        job.write = write_middle_plane;
    choose = choose_slab;
}

static hid_t choose_pencil(hid_t space)
{
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, size, NULL);
    hid_t memory = H5Screate_simple(3, (hsize_t[]){size[0] + 2, size[1] + 2, size[2] + 2}, NULL);
    H5Sselect_hyperslab(memory, H5S_SELECT_SET, (hsize_t[]){1, 1, 1}, NULL, size, NULL);
    return memory;
}

static void pencils(void)
{
    split(2);
    float *out = allocate_job((size[0] + 2) * (size[1] + 2) * (size[2] + 2) * sizeof *out);
    for (hsize_t z = 0; z < size[0]; z++)
        for (hsize_t y = 0; y < size[1]; y++)
            for (hsize_t x = 0; x < size[2]; x++)
                out[((z + 1) * (size[1] + 2) + y + 1) * (size[2] + 2) + x + 1] = field(z, y, start[2] + x);
    choose = choose_pencil;
}

static struct band {
    hsize_t blocks, top, left, height, width;
} band;

static hid_t choose_irregular(hid_t space)
{
    H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){0, start[1] + 1}, (hsize_t[]){4, 3},
                        (hsize_t[]){band.blocks, size[1] / 3}, (hsize_t[]){3, 2});
    H5Sselect_hyperslab(space, H5S_SELECT_OR, (hsize_t[]){band.top, start[1] + band.left}, NULL,
                        (hsize_t[]){band.height, band.width}, NULL);
    return list();
}

static void irregular(void)
{
    split(1);
    stored_type = memory_type = H5T_NATIVE_INT32;
    band = task.overlap ? (struct band){size[0] / 4, size[0] / 4, size[1] / 4, size[0] / 2, size[1] / 2}
                        : (struct band){size[0] / 2 / 4, size[0] / 2, 0, size[0] - size[0] / 2, size[1]};
    int32_t *out = allocate_job(size[0] * size[1] * sizeof *out);
    for (hsize_t y = 0; y < size[0]; y++)
        for (hsize_t x = 0; x < size[1]; x++)
            if ((y - band.top < band.height && x - band.left < band.width) ||
                (y < band.blocks * 4 && y % 4 < 3 && x < size[1] / 3 * 3 && x % 3 > 0))
                out[length++] = (int32_t)(y * task.shape[1] + start[1] + x + 1);
    choose = choose_irregular;
}

static hid_t record(size_t fields)
{
    static const char *names[] = {"X", "Y", "Z", "U", "V", "W", "Mass", "Charge", "Energy"};
    hid_t type = H5Tcreate(H5T_COMPOUND, fields * sizeof(double));
    for (size_t i = 0; i < fields; i++)
        H5Tinsert(type, names[i], i * sizeof(double), H5T_NATIVE_DOUBLE);
    return type;
}

static void columns(void)
{
    size_t fields = task.writing ? 9 : 2;
    stored_type = memory_type = record(fields);
    double *out = allocate_job(size[0] * fields * sizeof *out);
    for (hsize_t i = 0; i < size[0]; i++)
        for (size_t f = 0; f < fields; f++)
            *out++ = field(0, f, i);
    choose = choose_slab;
}

static hid_t choose_strided(hid_t space)
{
    H5Sselect_hyperslab(space, H5S_SELECT_SET, start, (hsize_t[]){4, 4, 4}, size, NULL);
    return H5Screate_simple(3, size, NULL);
}

static void strided(void)
{
    for (int i = 0; i < 3; i++)
        size[i] = (size[i] + 3) / 4;
    float *out = allocate_job(size[0] * size[1] * size[2] * sizeof *out);
    for (hsize_t z = 0; z < size[0]; z++)
        for (hsize_t y = 0; y < size[1]; y++)
            for (hsize_t x = 0; x < size[2]; x++)
                *out++ = field(4 * z, 4 * y, 4 * x);
    choose = choose_strided;
}

static hid_t choose_points(hid_t space)
{
    H5Sselect_elements(space, H5S_SELECT_SET, length, coords);
    return list();
}

static void points(void)
{
    length = task.count;
    coords = allocate(3 * length * sizeof *coords);
    float *out = allocate_job(length * sizeof *out);
    for (hsize_t i = 0; i < 3 * length; i++)
        coords[i] = mix(i) % size[i % 3];
    for (hsize_t i = 0; i < length; i++)
        out[i] = field(coords[3 * i], coords[3 * i + 1], coords[3 * i + 2]);
    choose = choose_points;
}

static hid_t choose_boxes(hid_t space)
{
    for (int i = 0; i < task.count; i++)
        H5Sselect_hyperslab(space, i ? H5S_SELECT_OR : H5S_SELECT_SET, coords + 4 * i, NULL, coords + 4 * i + 2, NULL);
    return list();
}

static void boxes(void)
{
    coords = allocate(4 * task.count * sizeof *coords);
    bool *covered = allocate(size[0] * size[1]);
    for (int i = 0; i < task.count; i++) {
        hsize_t *box = coords + 4 * i;
        for (int axis = 0; axis < 2; axis++) {
            box[2 + axis] = 1 + mix(4 * i + 2 + axis) % (size[axis] < BOX_SIDE ? size[axis] : BOX_SIDE);
            box[axis] = mix(4 * i + axis) % (size[axis] - box[2 + axis] + 1);
        }
        for (hsize_t y = box[0]; y < box[0] + box[2]; y++)
            memset(covered + y * size[1] + box[1], true, box[3]);
    }
    float *out = allocate_job(task.count * BOX_SIDE * BOX_SIDE * sizeof *out);
    for (hsize_t i = 0; i < size[0] * size[1]; i++)
        if (covered[i])
            out[length++] = field(0, i / size[1], i % size[1]);
    choose = choose_boxes;
}

static void read_rows(hid_t file)
{
    hid_t d = H5Dopen2(file, "data", H5P_DEFAULT), space = H5Dget_space(d);
    hsize_t row[] = {1, size[1]};
    hid_t memory = H5Screate_simple(2, row, NULL);
    for (int i = 0; i < task.count; i++) {
        H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){mix(i) % size[0], 0}, NULL, row, NULL);
        H5Dread(d, memory_type, memory, space, H5P_DEFAULT, (float *)job.buf + i * size[1]);
    }
    H5Sclose(memory);
    H5Sclose(space);
    H5Dclose(d);
}

static void rows(void)
{
    float *out = allocate_job(task.count * size[1] * sizeof *out);
    for (int i = 0; i < task.count; i++)
        for (hsize_t x = 0; x < size[1]; x++)
            *out++ = field(0, mix(i) % size[0], x);
    job.read = read_rows;
}

static void append_rows(hid_t file)
{
    hsize_t shape[] = {0, size[1]}, max[] = {H5S_UNLIMITED, size[1]}, row[] = {1, size[1]};
    hid_t d = create_array(file, "data", shape, max), space = H5Dget_space(d), memory = H5Screate_simple(2, row, NULL);
    for (hsize_t i = 0; i < size[0]; i++) {
        shape[0] = i + 1;
        H5Dset_extent(d, shape);
        H5Sset_extent_simple(space, 2, shape, max);
        H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){i, 0}, NULL, row, NULL);
        H5Dwrite(d, memory_type, memory, space, H5P_DEFAULT, (float *)job.buf + i * size[1]);
    }
    H5Sclose(memory);
    H5Sclose(space);
    H5Dclose(d);
}

static void appends(void)
{
    slabs();
    job.write = append_rows;
}

hid_t string_type(void)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

char *short_string(char *out, uint64_t i)
{
    sprintf(out, "item-%u", (unsigned)(mix(i) >> i % 24));
    return out;
}

static char *arena;
static size_t arena_used;

static void *from_arena(size_t bytes, void *unused)
{
    (void)unused;
    if ((arena_used += bytes) > size[0] * STRING_BYTES)
        fail("the strings read are too long");
    return arena + arena_used - bytes;
}

static void keep(void *string, void *unused) { (void)string, (void)unused; }

static uint64_t digest_strings(void)
{
    uint64_t sum = 0;
    for (char **s = job.buf; s < (char **)job.buf + size[0]; s++)
        sum = sum * 31 + (*s ? digest(*s, strlen(*s)) : 0);
    memset(arena, 0, arena_used);
    arena_used = 0;
    return sum;
}

static void strings(void)
{
    stored_type = memory_type = string_type();
    H5Pset_vlen_mem_manager(task.transfer, from_arena, NULL, keep, NULL);
    arena = allocate(size[0] * STRING_BYTES);
    char **out = allocate_job(size[0] * sizeof *out);
    for (hsize_t i = 0; i < size[0]; i++)
        out[i] = short_string(from_arena(STRING_BYTES, NULL), i);
    job.digest = digest_strings;
    choose = choose_slab;
}

bool prepare_array(void)
{
    static const struct {
        const char *name;
        void (*write)(void), (*read)(void);
    } kinds[] = {
        {"slabs", slabs, slabs},       {"pencils", pencils, pencils}, {"irregular", irregular, irregular},
        {"columns", columns, columns}, {"strided", slabs, strided},   {"points", slabs, points},
        {"boxes", slabs, boxes},       {"rows", slabs, rows},         {"appends", appends, slabs},
        {"strings", strings, strings}, {"sweep", prepare_sweep, prepare_sweep},
    };
    memory_type = H5T_NATIVE_FLOAT;
    stored_type = !strcmp(task.stored, "i16be") ? H5T_STD_I16BE
                  : !strcmp(task.stored, "f32be") ? H5T_IEEE_F32BE
                  : !strcmp(task.stored, "f64") ? H5T_IEEE_F64LE
                                                : H5T_IEEE_F32LE;
    memcpy(size, task.shape, sizeof size);
    job.write = job.read = move;
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (!strcmp(kinds[i].name, task.kind)) {
            (task.writing ? kinds[i].write : kinds[i].read)();
            return true;
        }
    return false;
}
