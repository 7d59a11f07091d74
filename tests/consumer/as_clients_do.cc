// What public Ascend clients include, declare and call, in C++11 and with either std::string.
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "acl/acl_op.h"
#include "acl/ops/acl_dvpp.h"
#include "aclnn/opdev/bfloat16.h"
#include "aclnnop/aclnn_swi_glu.h"
#include "atb/atb_infer.h"
#include "securec.h"

// ggml declares these itself, with a const output.
extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
aclnnStatus aclnnRotaryPositionEmbeddingGetWorkspaceSize(const aclTensor*, const aclTensor*,
                                                         const aclTensor*, int64_t,
                                                         const aclTensor*, uint64_t*,
                                                         aclOpExecutor**);
aclnnStatus aclnnRotaryPositionEmbedding(void*, uint64_t, aclOpExecutor*, aclrtStream);
// NOLINTEND(readability-identifier-naming)
}

// NOLINTBEGIN(modernize-avoid-c-arrays): as the clients have them.
int main() {
  atb::infer::RmsNormParam param;
  param.layerType = atb::infer::RmsNormParam::RMS_NORM_PRENORM;
  atb::Operation* operation = nullptr;
  if (atb::CreateOperation(param, &operation) != 0) return 1;
  union {
    op::bfloat16 number;
    char bytes[2];
  } scalar;
  scalar.number = 1.501F;

  float values[3][2] = {{1, 2}, {0, 0}, {1, 1}};
  const int64_t shape[] = {1, 1, 1, 2};
  aclTensor* tensors[3];
  for (int i = 0; i < 3; ++i)
    tensors[i] =
        aclCreateTensor(shape, 4, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, shape, 4, values[i]);
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  if (aclnnRotaryPositionEmbeddingGetWorkspaceSize(tensors[0], tensors[1], tensors[2], 0,
                                                   tensors[0], &size, &executor) != 0)
    return 1;
  std::vector<char> workspace(size);
  if (aclnnRotaryPositionEmbedding(workspace.data(), size, executor, nullptr) != 0) return 1;

  std::printf("%s %.8s %g, turned: %g %g\n", operation->GetName().c_str(),
              atb::Utils::GetAtbVersion().c_str(), static_cast<float>(scalar.number), values[0][0],
              values[0][1]);
  return atb::DestroyOperation(operation);
}
// NOLINTEND(modernize-avoid-c-arrays)
