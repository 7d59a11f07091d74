#include "graph/tensor.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "ge/state.h"
#include "ge/status.h"

using normfuse::cann::ge_call;

namespace ge {

size_t Shape::GetDimNum() const {
  return dims_.size() == 1 && dims_[0] == normfuse::kUnknownRank ? 0 : dims_.size();
}

int64_t Shape::GetShapeSize() const {
  if (std::ranges::any_of(dims_, [](int64_t length) { return length < 0; })) return -1;
  if (std::ranges::find(dims_, 0) != dims_.end()) return 0;
  int64_t count = 1;
  for (const int64_t length : dims_) {
    if (__builtin_mul_overflow(count, length, &count)) return -1;
  }
  return count;
}

Tensor::Tensor() : state_(std::make_shared<State>()) {}

Tensor::Tensor(const TensorDesc& desc) : Tensor() { state_->desc = desc; }

Tensor::Tensor(const TensorDesc& desc, const uint8_t* data, size_t size) : Tensor(desc) {
  SetData(data, size);
}

Tensor::Tensor(const TensorDesc& desc, const std::vector<uint8_t>& data)
    : Tensor(desc, data.data(), data.size()) {}

TensorDesc Tensor::GetTensorDesc() const { return state_->desc; }

graphStatus Tensor::SetTensorDesc(const TensorDesc& desc) {
  return ge_call(__func__, [&] { state_->desc = desc; });
}

size_t Tensor::GetShapeDimNum() const { return state_->desc.GetShape().GetDimNum(); }

const uint8_t* Tensor::GetData() const { return state_->data.get(); }
uint8_t* Tensor::GetData() { return state_->data.get(); }
size_t Tensor::GetSize() const { return state_->size; }

graphStatus Tensor::SetData(const uint8_t* data, size_t size) {
  return ge_call(__func__, [&] {
    std::shared_ptr<uint8_t> copy;
    if (size > 0) {
      normfuse::cann::required(data, "data");
      copy.reset(static_cast<uint8_t*>(::operator new(size)),
                 [](uint8_t* bytes) { ::operator delete(bytes); });
      std::memcpy(copy.get(), data, size);
    }
    state_->data = std::move(copy);
    state_->size = size;
  });
}

graphStatus Tensor::SetData(const std::vector<uint8_t>& data) {
  return SetData(data.data(), data.size());
}

Tensor Tensor::Clone() const { return {state_->desc, GetData(), GetSize()}; }

}  // namespace ge
