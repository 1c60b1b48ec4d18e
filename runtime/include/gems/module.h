/* The module interface: all that the compiler and the runtime share.
 *
 * A module is native code with one exported descriptor. It knows no op: each
 * entry is a named function of strided tensors and scalars, with host code
 * that says whether it serves a shape and that launches its kernels.
 *
 * Within a format version no field moves or changes meaning. The tables that
 * the runtime passes in (gems_device_limits, gems_launcher, gems_thread) only
 * ever grow at their end. Each format has the layout of the one before, and may
 * rely on what is marked with its number below; the runtime loads them all. */
#ifndef GEMS_MODULE_H
#define GEMS_MODULE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GEMS_MODULE_MAGIC 0x736d6567U /* "gems" */
#define GEMS_MODULE_FORMAT 3
/* The descriptor's symbol in a module that is a shared object. */
#define GEMS_MODULE_SYMBOL "gems_module_descriptor"
/* The alignment in bytes that an entry may assume of its workspace. */
#define GEMS_WORKSPACE_ALIGNMENT 256

/* Element types. The values are fixed. */
typedef enum gems_dtype {
  GEMS_F16 = 0,
  GEMS_BF16 = 1,
  GEMS_F32 = 2,
  GEMS_F64 = 3,
  GEMS_C64 = 4,
  GEMS_C128 = 5,
  GEMS_BOOL = 6, /* one byte; read as true if non-zero, written as 0 or 1 */
  GEMS_U8 = 7,
  GEMS_I8 = 8,
  GEMS_I16 = 9,
  GEMS_I32 = 10,
  GEMS_I64 = 11
} gems_dtype;

typedef enum gems_target {
  GEMS_TARGET_CUDA = 0,
  GEMS_TARGET_CPU = 1
} gems_target;

/* What an entry may know of the device. An entry that was compiled for a
 * particular target tests these in its `accepts`. */
typedef struct gems_device_limits {
  int64_t multiprocessors;
  int64_t shared_bytes; /* the most that one block may ask for */
  /* Format 2. */
  int64_t architecture; /* 90 for sm_90 */
  int64_t fast_f64; /* 1 if f64 has at least a quarter of f32's rate, or 0 */
} gems_device_limits;

/* One emulated GPU thread, as a kernel of the cpu target sees it. Grids and
 * blocks have one dimension, a block is whole warps of 32 threads, and every
 * thread of the warp or block takes part in a collective call. */
typedef struct gems_thread gems_thread;
struct gems_thread {
  int32_t thread_id, block_size, block_id, grid_size;
  void *shared; /* the block's shared memory, aligned to 16 bytes */
  /* Waits for the block; returns whether any thread passed a non-zero flag. */
  int32_t (*barrier)(gems_thread *self, int32_t flag);
  /* Waits for the warp; returns the value that lane `source` passed. */
  int32_t (*shuffle)(gems_thread *self, int32_t value, int32_t source);
  /* Waits for the warp; returns a bit for each lane with a non-zero flag. */
  int32_t (*ballot)(gems_thread *self, int32_t flag);
  /* Called in each round of a wait for another block's write. */
  void (*pause)(gems_thread *self);
  /* Starts a copy from global to shared memory. It lands no earlier than this
   * call and no later than the copy_wait that covers its group. */
  void (*copy_async)(gems_thread *self, void *to, const void *from,
                     int32_t bytes);
  /* Closes a group, which may be empty, of this thread's started copies. */
  void (*copy_commit)(gems_thread *self);
  /* Waits until only the newest `pending` closed groups are in flight. */
  void (*copy_wait)(gems_thread *self, int32_t pending);
  /* Waits for the warp; returns the three values of each lane in turn, which
   * last until this thread's next call. */
  const double *(*gather)(gems_thread *self, double a, double b, double c);

  /* Format 2. A cluster is `cluster_size` consecutive blocks, which run at the
   * same time. A launch without clusters has clusters of one block. */
  int32_t cluster_rank, cluster_size;
  /* Waits for every thread of the cluster. */
  void (*cluster_barrier)(gems_thread *self);
  /* The address in block `rank` of the cluster that corresponds to `shared` in
   * this one. That block must have started and not yet exited whenever its
   * memory is used, so a cluster_barrier comes before and after. */
  void *(*map_shared)(gems_thread *self, void *shared, int32_t rank);
};

typedef void (*gems_cpu_kernel)(const int64_t *slots, gems_thread *thread);

#define GEMS_NAME_MARK '\001'

typedef struct gems_kernel {
  const char *name;
  /* cuda: one Zstandard frame of NUL-terminated PTX texts, the newest target
   * first. The first that the GPU supports runs. From format 3 on the
   * character GEMS_NAME_MARK stands for `name`, so kernels can share one. */
  const void *image;
  int64_t image_bytes;
  gems_cpu_kernel function; /* cpu */
} gems_kernel;

/* All blocks run at once, so they may wait for each other. The grid has at most
 * one for each multiprocessor. */
#define GEMS_LAUNCH_COOPERATIVE 1
/* Format 2. On sm_90 and later, the kernel itself waits for the kernel before
 * it in the stream, and so may be started before that has finished. */
#define GEMS_LAUNCH_EARLY 2
/* Format 2. Bits 8 to 15 hold the number of blocks in a cluster, or 0 for no
 * clusters. It is at most 8 and divides the grid. Needs architecture 90. */
#define GEMS_LAUNCH_CLUSTER_SHIFT 8

/* The services that an entry's host code calls. Each enqueues work on the
 * caller's stream and returns 0, or a code that the entry returns at once. */
typedef struct gems_launcher gems_launcher;
struct gems_launcher {
  /* `kernel` is one of the running entry's. Each of its parameters lies in the
   * low bytes of one slot. All its shared memory is dynamic. `attributes` is a
   * sum of GEMS_LAUNCH_ fields. An empty grid is no error. */
  int32_t (*launch)(gems_launcher *self, const gems_kernel *kernel,
                    int64_t grid, int64_t block, int64_t shared_bytes,
                    int64_t attributes, const int64_t *slots,
                    int64_t slot_count);
  /* Sets `bytes` bytes of device memory to `value`. */
  int32_t (*fill)(gems_launcher *self, void *data, int64_t bytes,
                  int32_t value);
};

#define GEMS_SCALAR_RANK (-1)
/* An output whose sizes follow from the other parameters. These come last. */
#define GEMS_RESULT 2

typedef struct gems_parameter {
  int32_t dtype;   /* a gems_dtype */
  int32_t rank;    /* or GEMS_SCALAR_RANK */
  int32_t written; /* 0 for an input, 1 for an output, or GEMS_RESULT */
} gems_parameter;

/* An entry's arguments are one array of words, in the order of its parameters.
 * A tensor takes 1 + 2 * rank: the address of its first element, its sizes, and
 * its signed strides in elements. A scalar takes one: an integer or a bool as
 * its value, a floating-point number as the bits of a double.
 *
 * `accepts` and `workspace` read neither addresses nor scalars. Once an entry
 * has accepted some sizes, `run` is also right, in the same workspace, for
 * smaller non-zero sizes of the dimensions along which it is independent. */
typedef struct gems_entry {
  const char *name;        /* the function; shared by all its entries */
  const char *label;       /* this entry; unique in its module */
  const char *description; /* the shape class and strategy, for people */
  /* Of the entries that accept a call, the highest priority runs. */
  int32_t priority;
  int32_t parameter_count;
  const gems_parameter *parameters;
  int64_t kernel_count;
  const gems_kernel *kernels;
  int32_t (*accepts)(const int64_t *words, const gems_device_limits *limits);
  /* In bytes. */
  int64_t (*workspace)(const int64_t *words, const gems_device_limits *limits);
  int32_t (*run)(const int64_t *words, const gems_device_limits *limits,
                 void *workspace, gems_launcher *launcher);
  /* Sets the sizes of each GEMS_RESULT, and returns 0. May be null if there is
   * none. */
  int32_t (*size_results)(int64_t *words, const gems_device_limits *limits);
} gems_entry;

/* Format 3. What the runtime can't learn from an entry's functions. */
typedef struct gems_entry_notes {
  /* For each dimension of each tensor in turn: its static size, or -1. */
  const int64_t *sizes;
  /* For each kernel: 1 if only sizes, strides and the device's limits decide
   * whether `run` launches it, or 0 if an address or a scalar may. */
  const uint8_t *is_foreseeable;
} gems_entry_notes;

typedef struct gems_module {
  uint32_t magic;
  int32_t format;
  int32_t target;       /* a gems_target */
  int32_t architecture; /* the oldest that runs it: 80 for sm_80 */
  const char *host_triple;
  int64_t entry_count;
  const gems_entry *entries;
  /* Format 3. One for each entry, or null. */
  const gems_entry_notes *notes;
} gems_module;

/* The last bytes of a shared object that gems-compile has linked. */
#define GEMS_SEAL_MAGIC 0x6c616573736d6567ULL /* "gemsseal" */
typedef struct gems_module_seal {
  uint64_t hash; /* of all the bytes before the seal */
  uint64_t magic;
} gems_module_seal;

/* FNV-1a, which finds accidents and not forgeries. */
static inline uint64_t gems_seal_hash(const char *bytes, uint64_t count) {
  uint64_t hash = 0xcbf29ce484222325ULL;
  for (uint64_t i = 0; i < count; ++i)
    hash = (hash ^ (unsigned char)bytes[i]) * 0x100000001b3ULL;
  return hash;
}

#ifdef __cplusplus
}
#endif

#endif /* GEMS_MODULE_H */
