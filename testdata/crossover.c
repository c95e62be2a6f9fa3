/* crossover OURS THEIRS ROWS COLUMNS, under mpirun, with parallel libhdf5.
 *
 * Every dataset is a table of 32-bit integers that count in row-major order. The program checks those
 * of OURS, appends ROWS rows to the ones that can grow and adds another; then it writes THEIRS. */
#include <hdf5.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum layout { CONTIGUOUS, CHUNKED, COMPRESSED, LAYOUTS };
static const char *const names[LAYOUTS] = {"contiguous", "chunked", "compressed"};

static int rank, ranks;
static hsize_t rows, columns;

static hid_t check(hid_t result, const char *call) {
    if (result < 0) {
        fprintf(stderr, "rank %d: %s failed\n", rank, call);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return result;
}
#define CHECK(call) check((call), #call)

/* Collectively writes, or reads and checks, this rank's share of the ROWS rows from first on. */
static void transfer(hid_t dataset, hsize_t first, int writing) {
    hsize_t lo = rows * rank / ranks, hi = rows * (rank + 1) / ranks;
    hsize_t start[2] = {first + lo, 0}, size[2] = {hi - lo, columns}, n = size[0] * columns;
    hid_t in_file = CHECK(H5Dget_space(dataset)), in_memory = CHECK(H5Screate_simple(2, size, NULL));
    hid_t how = CHECK(H5Pcreate(H5P_DATASET_XFER));
    CHECK(H5Pset_dxpl_mpio(how, H5FD_MPIO_COLLECTIVE));
    CHECK(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, size, NULL));
    int *values = calloc(n, sizeof *values);
    CHECK(values ? 0 : -1);
    if (writing) {
        for (hsize_t i = 0; i < n; i++)
            values[i] = (int)(start[0] * columns + i);
        CHECK(H5Dwrite(dataset, H5T_NATIVE_INT, in_memory, in_file, how, values));
    } else {
        CHECK(H5Dread(dataset, H5T_NATIVE_INT, in_memory, in_file, how, values));
        for (hsize_t i = 0; i < n; i++)
            CHECK(values[i] == (int)(start[0] * columns + i) ? 0 : -1);
    }
    free(values);
    CHECK(H5Pclose(how));
    CHECK(H5Sclose(in_memory));
    CHECK(H5Sclose(in_file));
}

static void create(hid_t file, const char *name, enum layout layout) {
    hsize_t shape[2] = {rows, columns}, most[2] = {H5S_UNLIMITED, columns}, chunk[2] = {11, 25};
    hid_t space = CHECK(H5Screate_simple(2, shape, layout == CONTIGUOUS ? NULL : most));
    hid_t how = CHECK(H5Pcreate(H5P_DATASET_CREATE));
    if (layout != CONTIGUOUS)
        CHECK(H5Pset_chunk(how, 2, chunk));
    if (layout == COMPRESSED) {
        CHECK(H5Pset_shuffle(how));
        CHECK(H5Pset_deflate(how, 4));
    }
    hid_t dataset = CHECK(H5Dcreate2(file, name, H5T_STD_I32LE, space, H5P_DEFAULT, how, H5P_DEFAULT));
    transfer(dataset, 0, 1);
    CHECK(H5Dclose(dataset));
    CHECK(H5Pclose(how));
    CHECK(H5Sclose(space));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(argc == 5 ? 0 : -1);
    rows = strtoull(argv[3], NULL, 10);
    columns = strtoull(argv[4], NULL, 10);
    hid_t access = CHECK(H5Pcreate(H5P_FILE_ACCESS));
    CHECK(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));

    hid_t file = CHECK(H5Fopen(argv[1], H5F_ACC_RDWR, access));
    for (enum layout layout = CONTIGUOUS; layout < LAYOUTS; layout++) {
        hid_t dataset = CHECK(H5Dopen2(file, names[layout], H5P_DEFAULT));
        transfer(dataset, 0, 0);
        if (layout != CONTIGUOUS) {
            hsize_t grown[2] = {2 * rows, columns};
            CHECK(H5Dset_extent(dataset, grown));
            transfer(dataset, rows, 1);
        }
        CHECK(H5Dclose(dataset));
    }
    create(file, "added", COMPRESSED);
    CHECK(H5Fclose(file));

    file = CHECK(H5Fcreate(argv[2], H5F_ACC_EXCL, H5P_DEFAULT, access));
    for (enum layout layout = CONTIGUOUS; layout < LAYOUTS; layout++)
        create(file, names[layout], layout);
    CHECK(H5Fclose(file));
    CHECK(H5Pclose(access));
    MPI_Finalize();
    return 0;
}
