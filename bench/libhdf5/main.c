/* Times one workload, as worker.go does for h5. The arguments are NAME=VALUE pairs. */
#include "bench.h"

#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MiB = 1 << 20 };

struct task task;
struct job job;
static char **arguments;

void fail(const char *why)
{
    fprintf(stderr, "libhdf5 side: %s\n", why);
    if (task.mpi)
        MPI_Abort(MPI_COMM_WORLD, 1);
    _exit(1);
}

/* Every failed call of libhdf5 comes here, so none needs a check of its own. */
static herr_t on_error(hid_t stack, void *unused)
{
    (void)unused;
    H5Eprint2(stack, stderr);
    fail("a call failed");
}

/* Replaces MPI's own, so that a flush can be timed without its fsync. */
int MPI_File_sync(MPI_File file)
{
    return strcmp(task.flush, "nosync") ? PMPI_File_sync(file) : MPI_SUCCESS;
}

static const char *text(const char *name)
{
    size_t n = strlen(name);
    for (char **a = arguments; *a; a++)
        if (!strncmp(*a, name, n) && (*a)[n] == '=')
            return *a + n + 1;
    return "";
}

static bool is(const char *name, const char *value) { return !strcmp(text(name), value); }

static int sizes(const char *name, hsize_t out[3])
{
    int n = 0;
    for (char *at = (char *)text(name); *at && n < 3; at += *at == 'x')
        out[n++] = strtoull(at, &at, 10);
    return n;
}

void *allocate(size_t bytes)
{
    void *p;
    if (posix_memalign(&p, 4096, bytes + 1))
        fail("out of memory");
    return memset(p, 0, bytes + 1);
}

void *allocate_job(size_t bytes) { return job.buf = allocate(job.bytes = bytes); }

uint64_t digest(const void *data, size_t bytes)
{
    uint64_t lanes[8] = {0}, words[8], sum = 0;
    for (size_t at = 0; at < bytes; at += sizeof words) {
        if (bytes - at >= sizeof words)
            memcpy(words, (const char *)data + at, sizeof words);
        else
            memcpy(memset(words, 0, sizeof words), (const char *)data + at, bytes - at);
        for (int i = 0; i < 8; i++)
            lanes[i] = ((lanes[i] << 23 | lanes[i] >> 41) ^ words[i]) * 0x9e3779b97f4a7c15u;
    }
    for (int i = 0; i < 8; i++)
        sum = sum * 0xd6e8feb86659fd93u + lanes[i];
    return sum;
}

static uint64_t job_digest(void) { return job.digest ? job.digest() : digest(job.buf, job.bytes); }

static int64_t wave_x[240], wave_y[320], wave_z[400];

static void make_wave(int64_t *wave, int period, double amplitude)
{
    for (int i = 0; i < period; i++)
        wave[i] = llround(amplitude * (1 << 26) * sin(2 * M_PI * i / period));
}

float field(uint64_t z, uint64_t y, uint64_t x)
{
    int64_t noise = (int64_t)(mix((z << 42) + (y << 21) + x) >> 11) - (1 << 20);
    return (float)((24 << 26) + wave_x[x % 240] + wave_y[y % 320] + wave_z[z % 400] + noise) / (1 << 26);
}

hid_t dataset_properties(void)
{
    hid_t p = H5Pcreate(H5P_DATASET_CREATE);
    if (strcmp(task.kind, "strings")) /* which libhdf5 insists on filling */
        H5Pset_fill_time(p, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(p, false);
    return p;
}

static hid_t access_properties(void)
{
    hid_t p = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(p, is("format", "earliest") ? H5F_LIBVER_EARLIEST : H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    H5Pset_alignment(p, MiB, MiB);
    H5Pset_meta_block_size(p, 64 << 10);
    H5Pset_small_data_block_size(p, 64 << 10);

    /* Small caches stay in the processor's own, which wins where each object is visited once. */
    bool small = is("tuning", "small-caches");
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(p, &cache);
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = cache.max_size = small ? MiB / 8 : 128 * MiB;
    cache.dirty_bytes_threshold = 32 * MiB; /* between the ranks' meetings */
    cache.incr_mode = H5C_incr__off;
    cache.flash_incr_mode = H5C_flash_incr__off;
    cache.decr_mode = H5C_decr__off;
    H5Pset_mdc_config(p, &cache);
    H5Pset_cache(p, 0, small ? 521 : 10007, small ? MiB : 8 * MiB, 0); /* 0: evict partly read chunks too */
    if (!small && is("kind", "sweep")) /* which comes back to its chunks: all of them stay */
        H5Pset_cache(p, 0, task.arrays > 1 ? 10007 : 262147, 512 * MiB, 0);
    if (small)
        H5Pset_sieve_buf_size(p, 0);
    if (!task.mpi)
        return p;

    MPI_Info hints;
    MPI_Info_create(&hints);
    const char *aggregate = is("tuning", "two-phase") ? "enable" : "disable";
    MPI_Info_set(hints, "romio_cb_read", aggregate);
    MPI_Info_set(hints, "romio_cb_write", aggregate);
    H5Pset_fapl_mpio(p, MPI_COMM_WORLD, hints);
    MPI_Info_free(&hints);
    H5Pset_coll_metadata_write(p, true);
    if (!is("tuning", "independent"))
        H5Pset_dxpl_mpio(task.transfer, H5FD_MPIO_COLLECTIVE);
    return p;
}

/* Anonymous and mapped bytes: as they are, and at their peak while sampling. */
static void resident(double bytes[2])
{
    long all = 0, mapped = 0, page = sysconf(_SC_PAGESIZE);
    FILE *f = fopen("/proc/self/statm", "r");
    if (!f || fscanf(f, "%*d %ld %ld", &all, &mapped) != 2)
        fail("cannot read /proc/self/statm");
    fclose(f);
    bytes[0] = (all - mapped) * page;
    bytes[1] = mapped * page;
}

static atomic_bool sampling;

static void *sample(void *result)
{
    double *growth = result, start[2], now[2];
    resident(start);
    sampling = true;
    for (bool more = true; more;) {
        usleep(1000);
        more = sampling;
        resident(now);
        for (int i = 0; i < 2; i++)
            growth[i] = fmax(growth[i], now[i] - start[i]);
    }
    return NULL;
}

static double seconds(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void reduce(double *values, int n, MPI_Op op)
{
    if (task.mpi)
        MPI_Allreduce(MPI_IN_PLACE, values, n, MPI_DOUBLE, op, MPI_COMM_WORLD);
}

/* Returns the slowest rank's time from open to close. */
static double run_once(const char *path, hid_t access)
{
    if (*text("source")) {
        setenv("SOURCE", text("source"), true);
        setenv("TARGET", path, true);
        if (system("dd status=none bs=8M conv=fsync if=\"$SOURCE\" of=\"$TARGET\""))
            fail("cannot copy the source");
    } else if (task.rank == 0 && task.writing)
        unlink(path);
    if (task.rank == 0 && !task.writing && is("cold", "true")) {
        int fd = open(path, O_RDONLY);
        if (posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
            fail("cannot drop the file from the page cache");
        close(fd);
    }
    if (task.mpi)
        MPI_Barrier(MPI_COMM_WORLD);
    double start = seconds();
    hid_t file = task.writing && !task.editing
                     ? H5Fcreate(path, *text("source") ? H5F_ACC_TRUNC : H5F_ACC_EXCL, H5P_DEFAULT, access)
                     : H5Fopen(path, task.editing ? H5F_ACC_RDWR : H5F_ACC_RDONLY, access);
    (task.writing ? job.write : job.read)(file);
    H5Fclose(file);
    double took = seconds() - start;
    if (H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_DATASET | H5F_OBJ_GROUP | H5F_OBJ_ATTR) > 0)
        fail("an open object kept the file from closing");
    reduce(&took, 1, MPI_MAX);
    return took;
}

int main(int argc, char **argv)
{
    arguments = argv;
    task.kind = text("kind");
    task.stored = text("stored");
    task.filter = text("filter");
    task.flush = text("flush");
    task.format = text("format");
    task.model = text("model");
    task.dims = sizes("shape", task.shape);
    sizes("chunks", task.chunks);
    sizes("piece", task.piece);
    task.shuffled = is("shuffled", "true");
    task.cyclic = is("cyclic", "true");
    task.appended = is("appended", "true");
    task.flushed = is("flushed", "true");
    task.arrays = atoi(text("arrays"));
    task.count = atoi(text("count"));
    task.width = atoi(text("width"));
    task.edits = atoi(text("edits"));
    task.flat = is("flat", "true");
    task.overlap = is("overlap", "true");
    task.rounded = is("rounded", "true");
    task.editing = is("action", "edit");
    task.writing = is("action", "write") || is("action", "replace") || task.editing;
    task.checking = is("action", "check");
    task.multi = is("tuning", "multi");
    task.rank = atoi(text("rank"));
    task.ranks = atoi(text("ranks"));
    task.mpi = task.ranks > 1 && !task.checking;
    if (task.mpi) {
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &task.rank);
        MPI_Comm_size(MPI_COMM_WORLD, &task.ranks);
        if (task.ranks != atoi(text("ranks")))
            fail("the launcher does not match the MPI library");
    }
    /* Freed buffers stay with the process, so that libhdf5 does not fault them in again. */
    mallopt(M_MMAP_THRESHOLD, 32 * MiB);
    mallopt(M_TRIM_THRESHOLD, 1024 * MiB);
    H5Eset_auto2(H5E_DEFAULT, on_error, NULL);
    make_wave(wave_x, 240, 14);
    make_wave(wave_y, 320, 9);
    make_wave(wave_z, 400, 6);
    task.transfer = H5Pcreate(H5P_DATASET_XFER);
    hid_t access = access_properties();
    if (!prepare_array() && !prepare_objects() && !prepare_replay())
        fail("unknown kind of workload");

    uint64_t want = task.writing ? 0 : job_digest();
    double best = INFINITY, spent = 0, budget = atof(text("budget")), growth[2] = {0};
    for (int rep = 0; (rep < atoi(text("reps")) || spent < atof(text("least"))) && spent < budget; rep++) {
        if (!task.writing)
            memset(job.buf, 0, job.bytes);
        if (!task.writing && is("fresh", "true")) { /* untouched huge pages, as NumPy asks for */
            madvise(job.buf, job.bytes & ~4095ul, MADV_DONTNEED);
            madvise(job.buf, job.bytes & ~4095ul, MADV_HUGEPAGE);
        }
        pthread_t sampler;
        bool sampled = rep == 0 && is("sample", "true");
        if (sampled && pthread_create(&sampler, NULL, sample, growth))
            fail("cannot start a thread");
        while (sampled && !sampling)
            usleep(100);
        double took = run_once(text("path"), access);
        sampling = false;
        if (sampled)
            pthread_join(sampler, NULL);
        if (!task.writing && job_digest() != want)
            fail("the values read are wrong");
        best = fmin(best, took);
        spent += took;
    }
    reduce(growth, 2, MPI_SUM);
    if (task.rank == 0 || !task.mpi)
        printf("result %g %g %g\n", best, growth[0], growth[1]);
    H5Pclose(access);
    if (task.mpi)
        MPI_Finalize();
    return 0;
}
