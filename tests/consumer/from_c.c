/* The CANN headers compile as C, and their functions link from it. */
#include <stdio.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_add_rms_norm_cast.h"
#include "aclnnop/level2/aclnn_layer_norm.h"

int main(void) {
  aclrtStream stream = NULL;
  if (aclInit(NULL) != ACL_SUCCESS || aclrtCreateStream(&stream) != ACL_SUCCESS) return 1;
  printf("%d\n", aclnnAddRmsNormCast(NULL, 0, NULL, stream));
  return aclFinalize();
}
