/* The C API of the gems runtime.
 *
 * Make a handle for a device, make a plan for the layouts of a call, and
 * execute the plan on as much data as you like. Or call gems_svd, gems_cumprod
 * and the like, which see to the plan and its workspace.
 *
 * Lifetimes. A call reads the layouts, options and strings that it is given
 * before it returns, and keeps none of them. A plan keeps what it needs of its
 * handle, so the two may be destroyed in either order. Tensors, the workspace
 * and the plan must stay alive until the enqueued work has finished, or for as
 * long as a CUDA graph that captured it may run.
 *
 * Threads. Any function may be called from many threads on the same handle or
 * plan, except the one that destroys it.
 *
 * Options. Set `struct_size` to the sizeof of the struct, and the fields that
 * you don't use to zero, which always means the default. A null pointer means
 * all defaults. Later versions only append fields.
 *
 * Errors. A refused call writes no tensor. It returns a status and leaves a
 * message for gems_last_error. */
#ifndef GEMS_GEMS_H
#define GEMS_GEMS_H

#include "gems/module.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GEMS_API __attribute__((visibility("default")))

#define GEMS_MAX_RANK 16
#define GEMS_MAX_ARGUMENTS 32

/* The values are fixed. */
typedef enum gems_status {
  GEMS_SUCCESS = 0,
  GEMS_INVALID_ARGUMENT = 1,
  GEMS_NOT_SUPPORTED = 2, /* a valid request that no entry serves */
  GEMS_NO_DEVICE = 3,     /* no driver, no GPU, or one that is too old */
  GEMS_OUT_OF_MEMORY = 4,
  GEMS_BAD_MODULE = 5,
  GEMS_DEVICE_ERROR = 6, /* the driver or the emulator reported a failure */
  GEMS_DEADLOCK = 7,     /* found by the emulator */
  GEMS_INTERNAL_ERROR = 8
} gems_status;

/* The message of this thread's latest failed call, valid until its next one. */
GEMS_API const char *gems_last_error(void);

/* "major.minor.patch" */
GEMS_API const char *gems_version(void);

/*--- Types and layouts -----------------------------------------------------*/

/* A tensor without its address. Strides count elements and may be negative; an
 * input's may be zero. The address that goes with a layout is that of the
 * element whose indices are all zero, aligned to the element's size (so to 8
 * bytes for c64 and 16 for c128). An empty tensor's address may be null.
 * A bool is one byte, and in an input any non-zero value is true. */
typedef struct gems_layout {
  int32_t dtype; /* a gems_dtype */
  int32_t rank;
  int64_t sizes[GEMS_MAX_RANK];
  int64_t strides[GEMS_MAX_RANK];
} gems_layout;

/* Fills `layout` in for a dense, row-major tensor. */
GEMS_API gems_status gems_dense_layout(int32_t dtype, int32_t rank,
                                       const int64_t *sizes,
                                       gems_layout *layout);

/* 0 for a value that is no gems_dtype. */
GEMS_API int64_t gems_dtype_bytes(int32_t dtype);
/* "f32", "c128", "bool" and so on; null for a value that is no gems_dtype. */
GEMS_API const char *gems_dtype_name(int32_t dtype);
/* The type of the singular values: f32 for c64, f64 for c128, else `dtype`. */
GEMS_API int32_t gems_real_dtype(int32_t dtype);
/* cumprod's usual result type: i64 for integers and bool, else `dtype`. */
GEMS_API int32_t gems_cumprod_dtype(int32_t dtype);

/*--- Handles ---------------------------------------------------------------*/

typedef struct gems_handle gems_handle;

/* The device of the calling thread's CUDA context, or else device 0. */
#define GEMS_CURRENT_DEVICE (-1)

/* All but `slow_f64` describe the emulated GPU, and must be zero for the cuda
 * target. */
typedef struct gems_handle_options {
  int64_t struct_size;
  int64_t multiprocessors; /* default 4 */
  int64_t shared_bytes;    /* for one block; default 232448, as on an H100 */
  uint64_t schedule_seed;  /* each seed gives one repeatable schedule */
  int64_t architecture;    /* default 90, for sm_90; at least 80 */
  int64_t slow_f64;        /* non-zero: plan as for a consumer card */
} gems_handle_options;

/* `target` is a gems_target. A cuda handle stays with the calling thread's
 * current context if the caller created that one on `device`, and it must then
 * outlive the handle and its plans. Any other stays with the device's primary
 * context, which the CUDA runtime API uses too, and also serves all the green
 * contexts of the device, whichever was current when it was made.
 *
 * After cudaDeviceReset, the handle and its plans can only be destroyed.
 *
 * The cpu target is the emulator; it has the one device 0. */
GEMS_API gems_status gems_create(int32_t target, int32_t device,
                                 const gems_handle_options *options,
                                 gems_handle **handle);
/* Accepts null. */
GEMS_API void gems_destroy(gems_handle *handle);

typedef struct gems_device_info {
  int64_t struct_size;
  int32_t target;
  int32_t architecture;    /* 90 for sm_90 */
  int64_t multiprocessors; /* as gems_get_multiprocessors for the null stream */
  int64_t shared_bytes;
  const char *name; /* lives as long as the handle */
  int64_t fast_f64; /* 1 if f64 has at least a quarter of f32's rate, or 0 */
} gems_device_info;

/* The caller sets `info->struct_size`. */
GEMS_API gems_status gems_get_device_info(const gems_handle *handle,
                                          gems_device_info *info);

/* How many run the work on `stream`: those of its green context, or else all.
 * It is all that a plan depends on of its stream, so it can key a cache. */
GEMS_API gems_status gems_get_multiprocessors(const gems_handle *handle,
                                              void *stream, int64_t *count);

/* Adds the entries of a file made by gems-compile. In later plans they win over
 * the built-in ones. A module is native code: trust it as you would a library.
 */
GEMS_API gems_status gems_load_module(gems_handle *handle, const char *path);

/* The same for a module that is linked into the program, as the CMake function
 * gems_link_module does. It must outlive the handle and its plans. */
GEMS_API gems_status gems_add_module(gems_handle *handle,
                                     const gems_module *module);

/*--- Plans -----------------------------------------------------------------*/

/* Making a plan checks the layouts, picks an entry and loads its kernels.
 * Executing it on a GPU only enqueues work: it never allocates or waits, and a
 * CUDA graph can capture it. The emulator has finished when the call returns.
 *
 * Every execute function ends in the same three parameters. `workspace` is
 * device memory of at least gems_plan_workspace_bytes, aligned to
 * GEMS_WORKSPACE_ALIGNMENT, with any contents; it may be null when none is
 * needed, and executions that may run at once each need their own. `stream` is
 * a CUstream or cudaStream_t of the handle's context or of a green context that
 * it serves. The null stream is that of such a green context if one is current,
 * and else that of the handle's context. The emulator ignores it.
 *
 * A plan is made for the multiprocessors that run the `stream` of its options.
 * On a stream with fewer it gives the same bits, or is refused if it needs more
 * of them at once.
 *
 * On a GPU, an address that is neither device memory nor managed or pinned host
 * memory is refused. An output may share no memory with itself, another tensor
 * or the workspace, except that cumprod can run in place. */
typedef struct gems_plan gems_plan;

/* As the `batch` of an execution: the sizes that the plan was made for. Any
 * other `batch` stands in for the size of dimension 0 in every layout, and may
 * be from 0 up to that size. Dimension 0 must then be a batch dimension: not
 * one of the matrix, or the one that is scanned. */
#define GEMS_PLANNED_BATCH (-1)

/* Accepts null. */
GEMS_API void gems_plan_destroy(gems_plan *plan);

GEMS_API int64_t gems_plan_workspace_bytes(const gems_plan *plan);

/* The entry that the plan chose, and what it does; both are empty for a plan
 * with nothing to do. These strings live as long as the plan. Labels and
 * descriptions may change between versions. */
GEMS_API const char *gems_plan_label(const gems_plan *plan);
GEMS_API const char *gems_plan_description(const gems_plan *plan);

/* The labels of all the entries that accept the plan's request, best first;
 * null past the last. Each can be forced with the `entry` option. */
GEMS_API const char *gems_plan_candidate(const gems_plan *plan, int64_t index);

/*--- SVD -------------------------------------------------------------------*/

/* What `info` says of each matrix. The values are fixed. */
typedef enum gems_svd_info {
  GEMS_SVD_CONVERGED = 0,
  /* The outputs are NaN, or the last iterate if the caller set max_sweeps. */
  GEMS_SVD_NOT_CONVERGED = 1,
  GEMS_SVD_NOT_FINITE = 2 /* the outputs are NaN */
} gems_svd_info;

typedef enum gems_right_factor {
  GEMS_RIGHT_VH = 0,
  GEMS_RIGHT_V = 1
} gems_right_factor;

typedef struct gems_svd_options {
  int64_t struct_size;
  const char *entry;       /* the label of the entry to force */
  int32_t right_factor;    /* a gems_right_factor */
  int32_t conjugate_input; /* non-zero: factorise the conjugate of `a` */
  double tolerance;        /* on the cosine between two columns; below 1 */
  int64_t max_sweeps; /* non-zero also asks for the last iterate at the limit */
  void *stream;       /* to plan for */
  int64_t rank;       /* non-zero: only so many leading triplets; at most k */
  double lowrank_tolerance; /* non-zero: they may be this far off; at most 1 */
} gems_svd_options;

/* A = U diag(S) V^H for `a` of (..., m, n), with k = min(m, n).
 *
 *   u     (..., m, k), or (..., m, m) for the full factor
 *   s     (..., k), of type gems_real_dtype, descending
 *   v     V^H: (..., k, n), V: (..., n, k), or (..., n, n) for the full factor
 *   info  (...), i32: a gems_svd_info for each matrix
 *
 * A `rank` takes the place of k, and allows no full factor. For `a` of a half
 * type, `u`, `s` and `v` may all be f32.
 *
 * A `lowrank_tolerance` t needs a `rank`, and allows a faster method. With x
 * the exact value after those kept, each of them is within t x of exact, and
 * the spectral norm of A - U diag(S) V^H is at most (1 + t) x.
 *
 * Each of `u`, `v` and `info` may be null, and then its address must be too. */
GEMS_API gems_status gems_plan_svd(gems_handle *handle, const gems_layout *a,
                                   const gems_layout *u, const gems_layout *s,
                                   const gems_layout *v,
                                   const gems_layout *info,
                                   const gems_svd_options *options,
                                   gems_plan **plan);

GEMS_API gems_status gems_execute_svd(const gems_plan *plan, int64_t batch,
                                      const void *a, void *u, void *s, void *v,
                                      int32_t *info, void *workspace,
                                      int64_t workspace_bytes, void *stream);

/*--- Polar factors ---------------------------------------------------------*/

typedef struct gems_polar_options {
  int64_t struct_size;
  const char *entry; /* the label of the entry to force */
  void *stream;      /* to plan for */
} gems_polar_options;

/* A = U H for `a` of (..., m, n).
 *
 *   u     (..., m, n), with orthonormal columns, or rows if it is wide
 *   h     (..., n, n), Hermitian and positive semidefinite
 *   info  (...), i32: a gems_svd_info for each matrix
 *
 * The results have the type of `a`, or may both be f32 if that is a half type.
 * Each of `h` and `info` may be null, and then its address must be too. */
GEMS_API gems_status gems_plan_polar(gems_handle *handle, const gems_layout *a,
                                     const gems_layout *u, const gems_layout *h,
                                     const gems_layout *info,
                                     const gems_polar_options *options,
                                     gems_plan **plan);

GEMS_API gems_status gems_execute_polar(const gems_plan *plan, int64_t batch,
                                        const void *a, void *u, void *h,
                                        int32_t *info, void *workspace,
                                        int64_t workspace_bytes, void *stream);

/* The orthogonal matrix of determinant 1 that is nearest to each real square
 * matrix of `a`. The types and `info` are as above. */
GEMS_API gems_status
gems_plan_nearest_rotation(gems_handle *handle, const gems_layout *a,
                           const gems_layout *rotation, const gems_layout *info,
                           const gems_polar_options *options, gems_plan **plan);

GEMS_API gems_status gems_execute_nearest_rotation(
    const gems_plan *plan, int64_t batch, const void *a, void *rotation,
    int32_t *info, void *workspace, int64_t workspace_bytes, void *stream);

/*--- cumprod ---------------------------------------------------------------*/

typedef struct gems_cumprod_options {
  int64_t struct_size;
  const char *entry; /* the label of the entry to force */
  int32_t exclusive; /* non-zero: each product leaves its own element out */
  int32_t reverse;   /* non-zero: from the last element to the first */
  void *stream;      /* to plan for */
} gems_cumprod_options;

/* The running product along `dim`, which counts from the end if negative. The
 * input is first cast to the type of the output, which has the same sizes. */
GEMS_API gems_status gems_plan_cumprod(gems_handle *handle,
                                       const gems_layout *input,
                                       const gems_layout *output, int64_t dim,
                                       const gems_cumprod_options *options,
                                       gems_plan **plan);

/* In place when `output` is `input`. The two layouts must then be the same,
 * and their type not bool. */
GEMS_API gems_status gems_execute_cumprod(const gems_plan *plan, int64_t batch,
                                          const void *input, void *output,
                                          void *workspace,
                                          int64_t workspace_bytes,
                                          void *stream);

/* The gradient of a loss in the input of a cumprod with these options, from its
 * gradient in the output. The three tensors have the same sizes, and one
 * floating or complex type. */
GEMS_API gems_status gems_plan_cumprod_backward(
    gems_handle *handle, const gems_layout *input,
    const gems_layout *output_gradient, const gems_layout *input_gradient,
    int64_t dim, const gems_cumprod_options *options, gems_plan **plan);

GEMS_API gems_status gems_execute_cumprod_backward(
    const gems_plan *plan, int64_t batch, const void *input,
    const void *output_gradient, void *input_gradient, void *workspace,
    int64_t workspace_bytes, void *stream);

/* The same two for each segment of a line by itself. Segment s is the elements
 * from offsets[s] up to, but without, offsets[s + 1], in every line.
 *
 * `offsets` is device memory with one dimension of i32 or i64, which no `batch`
 * shrinks. It starts at 0, never falls, and ends at the length of a line. Its
 * values can't be checked without a wait: with any others, every result is NaN,
 * or 0 for an integer type, and nothing else is read or written. */
GEMS_API gems_status gems_plan_segmented_cumprod(
    gems_handle *handle, const gems_layout *input, const gems_layout *output,
    const gems_layout *offsets, int64_t dim,
    const gems_cumprod_options *options, gems_plan **plan);

GEMS_API gems_status gems_execute_segmented_cumprod(
    const gems_plan *plan, int64_t batch, const void *input, void *output,
    const void *offsets, void *workspace, int64_t workspace_bytes,
    void *stream);

GEMS_API gems_status gems_plan_segmented_cumprod_backward(
    gems_handle *handle, const gems_layout *input,
    const gems_layout *output_gradient, const gems_layout *input_gradient,
    const gems_layout *offsets, int64_t dim,
    const gems_cumprod_options *options, gems_plan **plan);

GEMS_API gems_status gems_execute_segmented_cumprod_backward(
    const gems_plan *plan, int64_t batch, const void *input,
    const void *output_gradient, void *input_gradient, const void *offsets,
    void *workspace, int64_t workspace_bytes, void *stream);

/*--- Linear recurrences ----------------------------------------------------*/

typedef struct gems_recurrence_options {
  int64_t struct_size;
  const char *entry; /* the label of the entry to force */
  int64_t reverse;   /* non-zero: from the last element to the first */
  void *stream;      /* to plan for */
} gems_recurrence_options;

/* h[t] = a[t] h[t - 1] + b[t] along `dim`, which counts from the end if
 * negative. All tensors have one floating or complex type.
 *
 *   a        broadcasts to the sizes of b, as in NumPy
 *   initial  h[-1]; broadcasts to the sizes of b without `dim`
 *   h        has the sizes of b
 *
 * `initial` may be null for zeros, and then its address must be too. */
GEMS_API gems_status gems_plan_linear_recurrence(
    gems_handle *handle, const gems_layout *a, const gems_layout *b,
    const gems_layout *initial, const gems_layout *h, int64_t dim,
    const gems_recurrence_options *options, gems_plan **plan);

GEMS_API gems_status gems_execute_linear_recurrence(
    const gems_plan *plan, int64_t batch, const void *a, const void *b,
    const void *initial, void *h, void *workspace, int64_t workspace_bytes,
    void *stream);

/*--- Calls that need no plan -----------------------------------------------*/

typedef struct gems_tensor {
  void *address;
  gems_layout layout;
} gems_tensor;

/* Each makes a plan, or finds it among those that the handle keeps, and
 * executes it with a workspace that is allocated and freed in the order of
 * `stream`. Once its kernels are loaded it waits for nothing, and a CUDA graph
 * can capture it; nor does it disturb a capture on another thread. The handle
 * must stay alive for as long as a plan would.
 *
 * A tensor may be null where its layout may be in a plan. */
GEMS_API gems_status gems_svd(gems_handle *handle, const gems_tensor *a,
                              const gems_tensor *u, const gems_tensor *s,
                              const gems_tensor *v, const gems_tensor *info,
                              const gems_svd_options *options, void *stream);

GEMS_API gems_status gems_polar(gems_handle *handle, const gems_tensor *a,
                                const gems_tensor *u, const gems_tensor *h,
                                const gems_tensor *info,
                                const gems_polar_options *options,
                                void *stream);

GEMS_API gems_status gems_nearest_rotation(
    gems_handle *handle, const gems_tensor *a, const gems_tensor *rotation,
    const gems_tensor *info, const gems_polar_options *options, void *stream);

GEMS_API gems_status gems_cumprod(gems_handle *handle, const gems_tensor *input,
                                  const gems_tensor *output, int64_t dim,
                                  const gems_cumprod_options *options,
                                  void *stream);

GEMS_API gems_status gems_cumprod_backward(
    gems_handle *handle, const gems_tensor *input,
    const gems_tensor *output_gradient, const gems_tensor *input_gradient,
    int64_t dim, const gems_cumprod_options *options, void *stream);

GEMS_API gems_status gems_segmented_cumprod(
    gems_handle *handle, const gems_tensor *input, const gems_tensor *output,
    const gems_tensor *offsets, int64_t dim,
    const gems_cumprod_options *options, void *stream);

GEMS_API gems_status gems_segmented_cumprod_backward(
    gems_handle *handle, const gems_tensor *input,
    const gems_tensor *output_gradient, const gems_tensor *input_gradient,
    const gems_tensor *offsets, int64_t dim,
    const gems_cumprod_options *options, void *stream);

GEMS_API gems_status gems_linear_recurrence(
    gems_handle *handle, const gems_tensor *a, const gems_tensor *b,
    const gems_tensor *initial, const gems_tensor *h, int64_t dim,
    const gems_recurrence_options *options, void *stream);

/*--- Any function of a module ----------------------------------------------*/

typedef struct gems_call_options {
  int64_t struct_size;
  const char *entry; /* the label of the entry to force */
  void *stream;      /* to plan for */
} gems_call_options;

/* Set the member that goes with the parameter's type. An integer that its type
 * can't hold is refused, and any non-zero bool is true. */
typedef union gems_value {
  void *address;   /* a tensor; null for an absent one */
  int64_t integer; /* an integer or bool scalar */
  double real;     /* a floating-point scalar of any width */
} gems_value;

/* As the rank of a layout: a tensor that is left out. The function gets one
 * whose sizes are all zero, and must accept that. */
#define GEMS_ABSENT_RANK (-2)

/* Writes the parameters of `function`, at most GEMS_MAX_ARGUMENTS of them, and
 * their number. They are its arguments, then one for each result that does not
 * take the place of an argument. */
GEMS_API gems_status gems_get_parameters(gems_handle *handle,
                                         const char *function,
                                         gems_parameter *parameters,
                                         int64_t *count);

/* `layouts` has one for each parameter. Reads those of the arguments, and sets
 * that of each GEMS_RESULT to a dense layout of the sizes that it needs. */
GEMS_API gems_status gems_lay_out_results(gems_handle *handle,
                                          const char *function,
                                          gems_layout *layouts, int64_t count);

/* Plans a call of `function` with one layout for each of its parameters, inputs
 * and outputs alike. A scalar's has the rank GEMS_SCALAR_RANK. Tensors reach
 * the function just as they are. */
GEMS_API gems_status gems_plan_call(gems_handle *handle, const char *function,
                                    const gems_layout *layouts, int64_t count,
                                    const gems_call_options *options,
                                    gems_plan **plan);

GEMS_API gems_status gems_execute_call(const gems_plan *plan,
                                       const gems_value *values, int64_t count,
                                       void *workspace, int64_t workspace_bytes,
                                       void *stream);

/* The next two take the same layouts, but with tensors of any rank. They fold
 * those onto the ranks of the function, and pass a tensor whose strides don't
 * fold through a dense copy in the workspace. The function must treat each
 * matrix, or each line, by itself; the runtime can't check that. If it has no
 * dimension to fold onto, it is called once for each, at most 65536 times.
 *
 * gems_execute runs such a plan on a smaller batch too, unless the function was
 * compiled for a static one. */

/* The first tensor is (batch..., m, n), and each of the others is (batch...)
 * followed by dimensions of its own. The batch may have any number of
 * dimensions. The function's parameters have the same form, usually with one
 * batch dimension. */
GEMS_API gems_status gems_plan_over_matrices(
    gems_handle *handle, const char *function, const gems_layout *layouts,
    int64_t count, const gems_call_options *options, gems_plan **plan);

/* All tensors have the same sizes, except that they may differ along `dim`,
 * which counts from the end if negative. The function's tensors have one rank,
 * and it works along their last dimension. */
GEMS_API gems_status gems_plan_along_axis(gems_handle *handle,
                                          const char *function,
                                          const gems_layout *layouts,
                                          int64_t count, int64_t dim,
                                          const gems_call_options *options,
                                          gems_plan **plan);

/* Executes a plan of any kind, with a value for each layout that it was made
 * from: so a, u, s, v and info for an SVD, and input and output for cumprod. */
GEMS_API gems_status gems_execute(const gems_plan *plan, int64_t batch,
                                  const gems_value *values, int64_t count,
                                  void *workspace, int64_t workspace_bytes,
                                  void *stream);

/*--- Device memory, for programs that use no CUDA API themselves ------------*/

/* `alignment` is a power of two up to GEMS_WORKSPACE_ALIGNMENT. No bytes give a
 * null address. The emulator fills the memory with 0xff and puts it between two
 * guard pages, as near the second as the alignment allows. */
GEMS_API gems_status gems_allocate(gems_handle *handle, int64_t bytes,
                                   int64_t alignment, void **address);
/* Accepts a null address. The emulator fails with GEMS_DEVICE_ERROR if anything
 * wrote between the memory and its guard pages. */
GEMS_API gems_status gems_free(gems_handle *handle, void *address);

/* Both are ordered on the null stream, and have finished when they return. */
GEMS_API gems_status gems_copy_to_device(gems_handle *handle, void *to,
                                         const void *from, int64_t bytes);
GEMS_API gems_status gems_copy_to_host(gems_handle *handle, void *to,
                                       const void *from, int64_t bytes);

/* Waits for the work on `stream`, and reports a kernel that failed. */
GEMS_API gems_status gems_synchronize(gems_handle *handle, void *stream);

#ifdef __cplusplus
}
#endif

#endif /* GEMS_GEMS_H */
