/* An engine's loop in C: one plan serves every batch, and the residual is updated in place.
 *
 *     gcc -std=c99 add_rms_norm_cast.c $(pkg-config --cflags --libs normfuse)
 */
#include <normfuse/normfuse_c.h>
#include <stdio.h>
#include <stdlib.h>

enum { kHidden = 4096, kMaxBatch = 8, kSize = kMaxBatch * kHidden };

/* C has no bfloat16, so these are its bits. */
static const uint16_t kTwo = 0x4000, kOneAndAHalf = 0x3FC0;

static uint16_t update[kSize], residual[kSize], weights[kHidden], y2[kSize];
static float y1_float[kSize], rstd[kMaxBatch];

static void check(normfuse_status status) {
  if (status == NORMFUSE_OK) return;
  fprintf(stderr, "%s\n", normfuse_last_error());
  exit(1);
}

int main(void) {
  const normfuse_tensor_desc tokens = {.struct_size = sizeof tokens,
                                       .dtype = NORMFUSE_DTYPE_BFLOAT16,
                                       .rank = 2,
                                       .shape = {NORMFUSE_BATCH, kHidden}};
  const normfuse_tensor_desc row = {
      .struct_size = sizeof row, .dtype = NORMFUSE_DTYPE_BFLOAT16, .rank = 1, .shape = {kHidden}};
  const normfuse_tensor_desc descs[] = {tokens, tokens, row};
  const normfuse_attribute epsilon = {.struct_size = sizeof epsilon,
                                      .name = "epsilon",
                                      .kind = NORMFUSE_ATTRIBUTE_FLOAT,
                                      .real = 1e-5};
  const normfuse_options options = {.struct_size = sizeof options, .max_batch = kMaxBatch};
  normfuse_plan* plan = NULL;
  check(normfuse_plan_create("AddRmsNormCast", descs, 3, NULL, 0, &epsilon, 1, &options, &plan));

  normfuse_context context = {.struct_size = sizeof context};
  check(normfuse_plan_workspace_size(plan, &context.workspace_size));
  context.workspace = malloc(context.workspace_size);

  for (int i = 0; i < kSize; ++i) update[i] = kTwo;
  for (int i = 0; i < kHidden; ++i) weights[i] = kOneAndAHalf;
  const void* inputs[] = {update, residual, weights};
  void* outputs[] = {y1_float, y2, rstd, residual};
  check(normfuse_plan_run_batch(plan, 5, inputs, 3, outputs, 4, &context));
  check(normfuse_plan_run_batch(plan, 1, inputs, 3, outputs, 4, &context));
  printf("rstd = %.3g and %.3g, y = %g\n", rstd[0], rstd[4], y1_float[0]);

  free(context.workspace);
  normfuse_plan_destroy(plan);
  return 0;
}
