/* The libhdf5 side of the benchmark. The Go program one folder up compiles and starts it. */
#pragma once

#include <hdf5.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What to run, from the command line. The fields mirror those of spec in workloads.go. */
struct task {
    const char *kind, *stored, *filter, *flush, *format;
    const char *model; /* a file of a convention */
    int dims, count, width, edits, arrays;
    hsize_t shape[3], chunks[3], piece[3];
    bool rounded, flat, overlap, shuffled, cyclic, appended, flushed;
    bool writing;  /* or reading */
    bool editing;  /* a kind of writing */
    bool checking; /* an untimed read, which leaves nothing out */
    bool multi;    /* H5Dwrite_multi */
    bool mpi;      /* without it, a check acts as one of the ranks on its own */
    int rank, ranks;
    hid_t transfer;
};
extern struct task task;

/* One rank's share of a workload. buf starts with the values to write, or that a read must give. */
struct job {
    void (*write)(hid_t file), (*read)(hid_t file);
    uint64_t (*digest)(void); /* NULL: of the bytes of buf */
    void *buf;
    size_t bytes;
};
extern struct job job;

/* Each of these sets up job, and returns false if task.kind is not one of its own. */
bool prepare_array(void);
bool prepare_objects(void);
bool prepare_replay(void);
void prepare_sweep(void); /* for prepare_array */

_Noreturn void fail(const char *why);
void *allocate(size_t bytes);     /* zeroed and touched */
void *allocate_job(size_t bytes); /* the same, as job.buf */
uint64_t digest(const void *data, size_t bytes);
hid_t dataset_properties(void);
hid_t create_array(hid_t file, const char *name, const hsize_t *shape, const hsize_t *max);
hid_t string_type(void);
void set_array_attr(hid_t object, const char *name, hid_t type, hid_t space, const void *value);
void get_attr(hid_t object, const char *name, hid_t type, void *value);

enum { BLOSC = 32001, LZ4 = 32004, BITSHUFFLE = 32008, ZSTD = 32015 };

enum { STRING_BYTES = 24 };
char *short_string(char *out, uint64_t i); /* returns out */

/* Whether the buffer holds the values that an edit leaves. */
static inline bool edited(void) { return task.editing || (task.checking && task.edits); }

/* These match data.go bit for bit. */
float field(uint64_t z, uint64_t y, uint64_t x);

static inline uint64_t mix(uint64_t i)
{
    i = (i + 1) * 0x9e3779b97f4a7c15u;
    return (i ^ i >> 32) * 0xd6e8feb86659fd93u >> 32;
}
