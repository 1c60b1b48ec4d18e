/* Principal component analysis in plain C, with the explicit API: a plan for S
 * and V^H alone, and a workspace of the caller's. */
#include <gems/gems.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 500, FEATURES = 8 };

static void check(gems_status status) {
  if (status != GEMS_SUCCESS) {
    fprintf(stderr, "pca: %s\n", gems_last_error());
    exit(2);
  }
}

static float noise(void) { return (float)(2.0 * rand() / RAND_MAX - 1); }

/* Centred samples that vary most along (1, 1, 1, ...), and next along
 * (1, -1, 1, ...). */
static void make_samples(float x[SAMPLES][FEATURES]) {
  float mean[FEATURES] = {0};
  for (int i = 0; i < SAMPLES; ++i) {
    float first = 10 * noise(), second = 3 * noise();
    for (int j = 0; j < FEATURES; ++j) {
      x[i][j] = first + (j % 2 ? -second : second) + 0.1F * noise();
      mean[j] += x[i][j] / SAMPLES;
    }
  }
  for (int i = 0; i < SAMPLES; ++i)
    for (int j = 0; j < FEATURES; ++j)
      x[i][j] -= mean[j];
}

static void factorise(gems_handle *handle, const void *x, float *s, void *vh) {
  const int64_t x_sizes[] = {SAMPLES, FEATURES}, sides[] = {FEATURES, FEATURES};
  gems_layout x_layout, s_layout, vh_layout;
  check(gems_dense_layout(GEMS_F32, 2, x_sizes, &x_layout));
  check(gems_dense_layout(GEMS_F32, 1, sides, &s_layout));
  check(gems_dense_layout(GEMS_F32, 2, sides, &vh_layout));
  gems_plan *plan;
  check(gems_plan_svd(handle, &x_layout, /*u=*/NULL, &s_layout, &vh_layout,
                      /*info=*/NULL, /*options=*/NULL, &plan));

  enum { X, S, VH, WORKSPACE, BUFFERS };
  const int64_t row = FEATURES * sizeof(float);
  const int64_t bytes[BUFFERS] = {SAMPLES * row, row, FEATURES * row,
                                  gems_plan_workspace_bytes(plan)};
  void *device[BUFFERS];
  for (int i = 0; i < BUFFERS; ++i)
    check(
        gems_allocate(handle, bytes[i], GEMS_WORKSPACE_ALIGNMENT, &device[i]));

  check(gems_copy_to_device(handle, device[X], x, bytes[X]));
  check(gems_execute_svd(plan, GEMS_PLANNED_BATCH, device[X], NULL, device[S],
                         device[VH], NULL, device[WORKSPACE], bytes[WORKSPACE],
                         /*stream=*/NULL));
  check(gems_copy_to_host(handle, s, device[S], bytes[S]));
  check(gems_copy_to_host(handle, vh, device[VH], bytes[VH]));

  for (int i = 0; i < BUFFERS; ++i)
    check(gems_free(handle, device[i]));
  gems_plan_destroy(plan);
}

int main(int count, char **arguments) {
  int emulate = count == 2 && strcmp(arguments[1], "--emulate") == 0;
  if (count > 1 && !emulate) {
    fprintf(stderr, "pca: the only option is --emulate\n");
    return 2;
  }
  static float x[SAMPLES][FEATURES], s[FEATURES], vh[FEATURES][FEATURES];
  make_samples(x);

  gems_handle *handle;
  check(gems_create(emulate ? GEMS_TARGET_CPU : GEMS_TARGET_CUDA,
                    GEMS_CURRENT_DEVICE, NULL, &handle));
  factorise(handle, x, s, vh);
  gems_destroy(handle);

  float total = 0;
  for (int j = 0; j < FEATURES; ++j)
    total += s[j] * s[j];
  int found = 0;
  for (int k = 0; k < 2; ++k) {
    float cosine = 0;
    for (int j = 0; j < FEATURES; ++j)
      cosine += (k * j % 2 ? -vh[k][j] : vh[k][j]) / sqrtf(FEATURES);
    printf("component %d: %4.1f%% of the variance, cosine %.4f to its axis\n",
           k + 1, 100 * s[k] * s[k] / total, fabsf(cosine));
    found += fabsf(cosine) > 0.999F;
  }
  return found != 2;
}
