/* The workloads on many objects. objects.go describes each. */
#include "bench.h"

enum { COLUMNS = 7, STEP_ATTRS = 5, MOST_ROWS = 1500, PER_GROUP = 200, TINY = 8 };

static const char *column_names[COLUMNS] = {"x", "y", "z", "px", "py", "pz", "weight"};
static const char *attr_names[STEP_ATTRS] = {"time", "dt", "energy", "charge", "emittance"};
static hid_t scalar, text, properties, group_properties;

void set_array_attr(hid_t object, const char *name, hid_t type, hid_t space, const void *value)
{
    hid_t a = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    H5Awrite(a, type, value);
    H5Aclose(a);
}

static void set_attr(hid_t object, const char *name, hid_t type, const void *value)
{
    set_array_attr(object, name, type, scalar, value);
}

void get_attr(hid_t object, const char *name, hid_t type, void *value)
{
    hid_t a = H5Aopen(object, name, H5P_DEFAULT);
    H5Aread(a, type, value);
    H5Aclose(a);
}

static hsize_t step_rows(int step, int rank) { return (rank ? 1300 : 700) + mix(2 * step + rank) % 100; }

static double *step_data(int step) { return (double *)job.buf + (size_t)step * (STEP_ATTRS + COLUMNS * MOST_ROWS); }

static void move_step(hid_t file, int step)
{
    char name[32];
    sprintf(name, "step%06d", step);
    hid_t g = task.writing ? H5Gcreate2(file, name, H5P_DEFAULT, group_properties, H5P_DEFAULT)
                           : H5Gopen2(file, name, H5P_DEFAULT);
    double *data = step_data(step);
    for (int i = 0; i < STEP_ATTRS; i++)
        if (task.writing)
            set_attr(g, attr_names[i], H5T_NATIVE_DOUBLE, data + i);
        else
            get_attr(g, attr_names[i], H5T_NATIVE_DOUBLE, data + i);

    hsize_t total = step_rows(step, 0) + step_rows(step, 1), mine = step_rows(step, task.rank);
    hsize_t first = task.rank * step_rows(step, 0);
    hid_t space = H5Screate_simple(1, &total, NULL), memory = H5Screate_simple(1, &mine, NULL);
    H5Sselect_hyperslab(space, H5S_SELECT_SET, &first, NULL, &mine, NULL);
    hid_t sets[COLUMNS], types[COLUMNS], spaces[COLUMNS], memories[COLUMNS];
    const void *buffers[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) {
        double *column = data + STEP_ATTRS + i * MOST_ROWS;
        types[i] = H5T_NATIVE_DOUBLE, spaces[i] = space, memories[i] = memory, buffers[i] = column;
        sets[i] = task.writing ? H5Dcreate2(g, column_names[i], types[i], space, H5P_DEFAULT, properties, H5P_DEFAULT)
                               : H5Dopen2(g, column_names[i], H5P_DEFAULT);
        if (!task.writing)
            H5Dread(sets[i], types[i], memory, space, task.transfer, column);
        else if (!task.multi)
            H5Dwrite(sets[i], types[i], memory, space, task.transfer, column);
    }
    if (task.writing && task.multi)
        H5Dwrite_multi(COLUMNS, sets, types, memories, spaces, task.transfer, buffers);
    for (int i = 0; i < COLUMNS; i++)
        H5Dclose(sets[i]);
    H5Sclose(memory);
    H5Sclose(space);
    H5Gclose(g);
}

static void move_steps(hid_t file)
{
    for (int step = 0; step < task.count; step++) {
        move_step(file, step);
        if (task.writing && *task.flush)
            H5Fflush(file, H5F_SCOPE_LOCAL);
    }
}

static void steps(void)
{
    allocate_job((size_t)task.count * (STEP_ATTRS + COLUMNS * MOST_ROWS) * sizeof(double));
    for (int step = 0; step < task.count; step++) {
        double *data = step_data(step);
        for (int i = 0; i < STEP_ATTRS; i++)
            data[i] = field(step, COLUMNS, i);
        for (int i = 0; i < COLUMNS; i++)
            for (hsize_t row = 0; row < step_rows(step, task.rank); row++)
                data[STEP_ATTRS + i * MOST_ROWS + row] = field(step, i, task.rank * MOST_ROWS + row);
    }
    job.write = job.read = move_steps;
}

struct item {
    int64_t index, length;
    double scale;
    char units[8];
    float values[TINY];
};

static hid_t item_space;

static void create_item(hid_t group, const char *path, const struct item *item)
{
    hid_t d = H5Dcreate2(group, path, H5T_NATIVE_FLOAT, item_space, H5P_DEFAULT, properties, H5P_DEFAULT);
    H5Dwrite(d, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, item->values);
    set_attr(d, "index", H5T_NATIVE_INT64, &item->index);
    set_attr(d, "scale", H5T_NATIVE_DOUBLE, &item->scale);
    set_attr(d, "units", text, item->units);
    H5Dclose(d);
}

static void create_items(hid_t file)
{
    int per_group = task.flat ? task.count : PER_GROUP;
    char name[32];
    for (int first = 0; first < task.count; first += per_group) {
        sprintf(name, "group%04d", first / per_group);
        hid_t g = H5Gcreate2(file, name, H5P_DEFAULT, group_properties, H5P_DEFAULT);
        for (int i = first; i < first + per_group && i < task.count; i++) {
            sprintf(name, "item%03d", i - first);
            create_item(g, name, (struct item *)job.buf + i);
        }
        H5Gclose(g);
    }
}

static void edit_items(hid_t file)
{
    const struct item *items = job.buf;
    char paths[3][48], renamed[64];
    for (int i = 0; i + 2 < task.count; i += task.count / task.edits) {
        for (int k = 0; k < 3; k++)
            sprintf(paths[k], "group%04d/item%03d", (i + k) / PER_GROUP, (i + k) % PER_GROUP);
        H5Ldelete(file, paths[0], H5P_DEFAULT);
        create_item(file, paths[0], items + i);
        hid_t d = H5Dopen2(file, paths[1], H5P_DEFAULT), a = H5Aopen(d, "scale", H5P_DEFAULT);
        H5Dwrite(d, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, items[i + 1].values);
        H5Awrite(a, H5T_NATIVE_DOUBLE, &items[i + 1].scale);
        H5Aclose(a);
        H5Dclose(d);
        sprintf(renamed, "%s-old", paths[2]);
        H5Lmove(file, paths[2], file, renamed, H5P_DEFAULT, H5P_DEFAULT);
    }
}

static void read_item(hid_t d)
{
    struct item item = {0};
    hid_t space = H5Dget_space(d);
    item.length = H5Sget_simple_extent_npoints(space);
    H5Sclose(space);
    get_attr(d, "index", H5T_NATIVE_INT64, &item.index);
    get_attr(d, "scale", H5T_NATIVE_DOUBLE, &item.scale);
    get_attr(d, "units", text, item.units);
    if (item.index < 0 || item.index >= task.count || item.length != TINY)
        fail("a dataset has the wrong index or shape");
    if (task.checking)
        H5Dread(d, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, item.values);
    ((struct item *)job.buf)[item.index] = item;
}

/* Opening by token spares a second search for each name, which H5Ovisit would need. */
static herr_t visit(hid_t group, const char *name, const H5L_info2_t *link, void *unused)
{
    (void)name;
    hid_t object = H5Oopen_by_token(group, link->u.token);
    if (H5Iget_type(object) == H5I_GROUP)
        H5Literate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit, unused);
    else
        read_item(object);
    return H5Oclose(object);
}

static void walk_items(hid_t file) { H5Literate2(file, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, visit, NULL); }

static void tree(void)
{
    struct item *items = allocate_job(task.count * sizeof *items);
    text = H5Tcopy(H5T_C_S1);
    H5Tset_size(text, sizeof items->units);
    H5Tset_strpad(text, H5T_STR_NULLPAD);
    for (int i = 0; i < task.count; i++) {
        items[i] = (struct item){.index = i, .length = TINY, .scale = field(0, 0, i), .units = "m/s"};
        for (int j = 0; j < TINY && (task.writing || task.checking); j++)
            items[i].values[j] = field(1, i, j);
    }
    for (int i = 0; edited() && i + 2 < task.count; i += task.count / task.edits)
        for (struct item *item = items + i; item < items + i + 2; item++)
            item->scale *= -1, item->values[0] *= -1;
    item_space = H5Screate_simple(1, (hsize_t[]){TINY}, NULL);
    job.write = task.editing ? edit_items : create_items;
    job.read = walk_items;
}

static hid_t attr_type, attr_space;

static void move_attrs(hid_t file)
{
    hid_t root = H5Gopen2(file, "/", H5P_DEFAULT);
    char name[32];
    for (int i = 0; i < task.count; i++) {
        sprintf(name, "attr%d", i);
        void *values = (char *)job.buf + job.bytes / task.count * i;
        if (task.writing)
            set_array_attr(root, name, attr_type, attr_space, values);
        else
            get_attr(root, name, attr_type, values);
    }
    H5Gclose(root);
}

static uint64_t digest_attr_strings(void)
{
    uint64_t sum = 0;
    for (char **s = job.buf; s < (char **)job.buf + task.count * task.width; s++) {
        sum = sum * 31 + (*s ? digest(*s, strlen(*s)) : 0);
        free(*s);
    }
    return sum;
}

static void attrs(void)
{
    size_t n = (size_t)task.count * task.width;
    attr_space = H5Screate_simple(1, (hsize_t[]){task.width}, NULL);
    job.write = job.read = move_attrs;
    if (strcmp(task.stored, "string")) {
        attr_type = H5T_NATIVE_DOUBLE;
        double *out = allocate_job(n * sizeof *out);
        for (size_t i = 0; i < n; i++)
            out[i] = field(0, 0, i);
        return;
    }
    attr_type = string_type();
    char **out = allocate_job(n * sizeof *out);
    for (size_t i = 0; i < n; i++)
        out[i] = short_string(malloc(STRING_BYTES), i);
    job.digest = digest_attr_strings;
}

bool prepare_objects(void)
{
    scalar = H5Screate(H5S_SCALAR);
    properties = dataset_properties();
    group_properties = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(group_properties, false);
    void (*prepare)(void) = !strcmp(task.kind, "steps") ? steps
                            : !strcmp(task.kind, "tree")  ? tree
                            : !strcmp(task.kind, "attrs") ? attrs
                                                          : NULL;
    if (prepare)
        prepare();
    return prepare;
}
