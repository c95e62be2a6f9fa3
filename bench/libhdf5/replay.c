/* The conventions. Before the clock starts, this lists the groups, datasets and attributes of a file that h5
 * wrote. A write makes the same ones, with no logic of its own. A read opens only the meshes and particles;
 * in openPMD, whose records mean nothing without their attributes, it reads all but the particle patches. */
#include "bench.h"

enum { ARRAYS_PER_STEP = 4 };

struct node {
    enum { GROUP, DATASET, ATTRIBUTE } kind;
    char *path; /* of an attribute, its name: it belongs to the object before it */
    hid_t type, space;
    hid_t memory; /* of this rank's slab, if it is a mesh or a particle column */
    void *values;
};

static struct node *nodes;
static size_t node_count, array_count, slab_bytes;
static hsize_t first_plane, planes;

static struct node *add(int kind, const char *path, hid_t type, hid_t space)
{
    if (!(nodes = realloc(nodes, ++node_count * sizeof *nodes)))
        fail("out of memory");
    nodes[node_count - 1] = (struct node){.kind = kind, .path = strdup(path), .type = type, .space = space};
    return nodes + node_count - 1;
}

static void *room(const struct node *n) { return allocate(H5Sget_simple_extent_npoints(n->space) * H5Tget_size(n->type)); }

static herr_t list_attribute(hid_t object, const char *name, const H5A_info_t *info, void *unused)
{
    (void)info, (void)unused;
    hid_t a = H5Aopen(object, name, H5P_DEFAULT);
    struct node *n = add(ATTRIBUTE, name, H5Aget_type(a), H5Aget_space(a));
    H5Aread(a, n->type, n->values = room(n));
    return H5Aclose(a);
}

static void list_dataset(hid_t d, const char *path)
{
    struct node *n = add(DATASET, path, H5Dget_type(d), H5Dget_space(d));
    hsize_t plane = task.shape[1] * task.shape[2], start[3] = {first_plane}, size[3] = {planes, task.shape[1], task.shape[2]};
    if ((hsize_t)H5Sget_simple_extent_npoints(n->space) != task.shape[0] * plane) {
        H5Dread(d, n->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, n->values = room(n));
        return;
    }
    int dims = H5Sget_simple_extent_ndims(n->space);
    if (dims == 1)
        start[0] *= plane, size[0] *= plane;
    H5Sselect_hyperslab(n->space, H5S_SELECT_SET, start, NULL, size, NULL);
    n->memory = H5Screate_simple(dims, size, NULL);
    n->values = (char *)job.buf + array_count++ * slab_bytes;
    if (array_count * slab_bytes > job.bytes)
        fail("the model has too many arrays");
}

static herr_t list_object(hid_t file, const char *path, const H5O_info2_t *info, void *unused)
{
    hid_t object = H5Oopen(file, path, H5P_DEFAULT);
    if (info->type == H5O_TYPE_DATASET)
        list_dataset(object, path);
    else
        add(GROUP, path, 0, 0);
    H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, NULL, list_attribute, unused);
    return H5Oclose(object);
}

static void write_nodes(hid_t file)
{
    hid_t object = H5Oopen(file, "/", H5P_DEFAULT), properties = dataset_properties(), groups = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_obj_track_times(groups, false);
    size_t arrays = 0;
    for (struct node *n = nodes + 1; n < nodes + node_count; n++) { /* the first is the root */
        if (n->kind == ATTRIBUTE) {
            set_array_attr(object, n->path, n->type, n->space, n->values);
            continue;
        }
        H5Oclose(object);
        object = n->kind == GROUP ? H5Gcreate2(file, n->path, H5P_DEFAULT, groups, H5P_DEFAULT)
                                  : H5Dcreate2(file, n->path, n->type, n->space, H5P_DEFAULT, properties, H5P_DEFAULT);
        if (n->memory)
            H5Dwrite(object, n->type, n->memory, n->space, task.transfer, n->values);
        else if (n->kind == DATASET && task.rank == 0)
            H5Dwrite(object, n->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, n->values);
        if (n->memory && ++arrays % ARRAYS_PER_STEP == 0 && *task.flush)
            H5Fflush(file, H5F_SCOPE_LOCAL);
    }
    H5Oclose(object);
    H5Pclose(groups);
    H5Pclose(properties);
}

static void read_nodes(hid_t file)
{
    bool described = !strcmp(task.kind, "openpmd");
    for (struct node *n = nodes, *end = nodes + node_count; n < end; n++) {
        if (n->kind == ATTRIBUTE || (!n->memory && (!described || strstr(n->path, "particlePatches"))))
            continue;
        hid_t object = H5Oopen(file, n->path, H5P_DEFAULT);
        if (n->memory)
            H5Dread(object, n->type, n->memory, n->space, task.transfer, n->values);
        for (struct node *a = n + 1; described && a < end && a->kind == ATTRIBUTE; a++)
            get_attr(object, a->path, a->type, a->values);
        H5Oclose(object);
    }
}

bool prepare_replay(void)
{
    if (!*task.model)
        return false;
    first_plane = task.shape[0] * task.rank / task.ranks;
    planes = task.shape[0] * (task.rank + 1) / task.ranks - first_plane;
    slab_bytes = planes * task.shape[1] * task.shape[2] * sizeof(float);
    float *out = allocate_job(task.count * ARRAYS_PER_STEP * slab_bytes);
    for (hsize_t z = 0; z < planes; z++)
        for (hsize_t y = 0; y < task.shape[1]; y++)
            for (hsize_t x = 0; x < task.shape[2]; x++)
                *out++ = field(first_plane + z, y, x);
    for (size_t at = slab_bytes; at < job.bytes; at += slab_bytes)
        memcpy((char *)job.buf + at, job.buf, slab_bytes);
    hid_t model = H5Fopen(task.model, H5F_ACC_RDONLY, H5P_DEFAULT);
    H5Ovisit3(model, H5_INDEX_NAME, H5_ITER_INC, list_object, NULL, H5O_INFO_BASIC);
    H5Fclose(model);
    job.write = write_nodes;
    job.read = read_nodes;
    return true;
}
