#include <cstring>

#include "reference/mappings.h"
#include "support/mapping.h"

namespace normfuse::test {
namespace {

using enum Format;
using Raw = std::vector<std::uint64_t>;

const std::vector kSizes{DType::int8, DType::float16, DType::float32};

struct Image {
  Dims shape_in(Format format) const {
    if (format == nc1hwc0) return {n, (c + c0 - 1) / c0, h, w, c0};
    return format == nhwc ? Dims{n, h, w, c} : Dims{n, c, h, w};
  }

  std::int64_t n, c, h, w, c0;
};

GuardedTensor random_bytes(const TensorDesc& desc) {
  std::mt19937 random(1);
  Raw values(10007);
  for (std::uint64_t& value : values) value = random() | 1;
  return GuardedTensor(desc).fill_raw(values);
}

void check(const GuardedTensor& x, Format to, const Image& image) {
  const Raw given = x.raw();
  Raw wanted;
  for (const std::int64_t index :
       reference::trans_data(x.desc(), {x.desc().dtype, image.shape_in(to), {}, to}, image.c)) {
    wanted.push_back(index < 0 ? 0 : given[index]);
  }
  Attributes attributes{{"format", to}, {"channels", image.c}};
  if (to == nc1hwc0) attributes.emplace_back("c0", image.c0);
  run_everywhere("TransData", {x}, attributes, [&](const GuardedTensor& y) {
    ASSERT_EQ(y.desc().shape, image.shape_in(to));
    EXPECT_TRUE(y.raw() == wanted) << name_of(x.desc().format) << " to " << name_of(to);
  });
}

void check_all_pairs(DType dtype, const Image& image, std::mt19937* random = nullptr) {
  for (const Format from : {nchw, nhwc, nc1hwc0}) {
    const Dims shape = image.shape_in(from);
    const GuardedTensor x = random_bytes(
        {dtype, shape, random != nullptr ? random_strides(shape, *random) : Dims(), from});
    for (const Format to : {nchw, nhwc, nc1hwc0}) check(x, to, image);
  }
}

TEST(TransData, ChannelsThatDoNotFillABlockMakeARoundTrip) {
  for (const int channels : {7, 17}) {
    const GuardedTensor x = random_tensor({DType::float16, {1, channels, 1, 5}, {}, nchw}, 1);
    const GuardedTensor blocked(
        {DType::float16, {1, channels == 7 ? 1 : 2, 1, 5, 16}, {}, nc1hwc0});
    call_into("TransData", {x}, {blocked}, {{"format", nc1hwc0}});
    EXPECT_EQ(std::ranges::count(blocked.raw(), 0), 5 * (16 - channels % 16));
    EXPECT_EQ(blocked.raw()[2 * 16 + 6], x.raw()[6 * 5 + 2]);
    const Tensor back = trans_data(blocked, nchw, {.channels = channels});
    EXPECT_TRUE(back.desc() == x.desc());
    EXPECT_EQ(std::memcmp(back.data(), x.data(), back.size_bytes()), 0);
  }
}

TEST(TransData, EveryPairOfFormats) {
  for (const DType dtype : kSizes) {
    for (const Image& image : {Image{2, 1, 1, 1, 16},
                               {2, 40, 1, 1, 16},
                               {1, 3, 9, 8, 16},
                               {2, 17, 5, 1, 8},
                               {1, 64, 8, 8, 32},
                               {1, 70, 1, 37, 3},
                               {1, 700, 3, 3, 600},
                               {1, 5, 4, 9, 1},
                               {0, 4, 2, 2, 16},
                               {2, 0, 2, 2, 16},
                               {2, 4, 0, 2, 16}}) {
      check_all_pairs(dtype, image);
    }
  }
}

TEST(TransData, ManyPatchesAndThreads) {
  for (const DType dtype : kSizes) check_all_pairs(dtype, {2, 300, 19, 23, 16});
}

TEST(TransData, RandomShapesAndViews) {
  std::mt19937 random = seeded_random();
  const auto upto = [&](unsigned most) { return 1 + std::int64_t(random() % most); };
  for (int round = 0; round < 60; ++round) {
    const Image image{upto(2), upto(90), upto(6), upto(40), round % 2 == 0 ? 16 : upto(40)};
    check_all_pairs(kSizes[round % 3], image, &random);
  }
}

TEST(TransData, NdIsNchwWithoutTheLabel) {
  const GuardedTensor x = random_bytes({DType::int16, {2, 3, 4, 5}, {1, 2, 6, 24}});
  const Tensor labelled = trans_data(x, nchw);
  const Tensor plain = trans_data(labelled, nd);
  EXPECT_EQ(labelled.desc().format, nchw);
  EXPECT_EQ(plain.desc().format, nd);
  EXPECT_EQ(std::memcmp(plain.data(), x.copy().data(), plain.size_bytes()), 0);
}

TEST(TransData, Inference) {
  const auto blocked = [](DType dtype, const Dims& shape) {
    return infer("TransData", {{dtype, shape, {}, nhwc}}, {{"format", nc1hwc0}})[0].shape;
  };
  EXPECT_EQ(blocked(DType::float32, {-1, 2, 3, 17}), (Dims{-1, 2, 2, 3, 16}));
  EXPECT_EQ(blocked(DType::uint8, {1, 2, 3, 17}), (Dims{1, 1, 2, 3, 32}));
  EXPECT_EQ(blocked(DType::float16, {-2}), (Dims{-1, -1, -1, -1, 16}));
}

TEST(TransData, Errors) {
  const GuardedTensor blocked({DType::float16, {1, 2, 3, 3, 16}, {}, nc1hwc0});
  const GuardedTensor image({DType::float16, {1, 2, 3, 3}, {}, nchw});
  const ErrorCode attribute = ErrorCode::invalid_attribute;
  EXPECT_TRUE(refused([&] { trans_data(blocked, nchw); }, attribute, "channels is not given"));
  EXPECT_TRUE(refused([&] { trans_data(blocked, nchw, {.channels = 16}); }, attribute,
                      "makes 1 blocks of 16"));
  EXPECT_TRUE(
      refused([&] { trans_data(blocked, nchw, {.channels = 17, .c0 = 8}); }, attribute, "c0 is 8"));
  EXPECT_TRUE(refused([&] { trans_data(image, nhwc, {.c0 = 8}); }, attribute, "neither format"));
  EXPECT_TRUE(
      refused([&] { trans_data(image, nhwc, {.channels = 3}); }, attribute, "channels is 3"));
  EXPECT_TRUE(refused([&] { trans_data(image, nc1hwc0, {.c0 = 0}); }, attribute, "at least 1"));
  EXPECT_TRUE(refused([&] { trans_data(blocked, nd, {.channels = 17}); }, ErrorCode::invalid_format,
                      "only to and from NCHW"));
  EXPECT_TRUE(refused(
      [&] {
        trans_data(GuardedTensor({DType::int8, {2, 2}}), nchw);
      },
      ErrorCode::invalid_shape, "rank 4"));
  EXPECT_TRUE(refused(
      [&] {
        trans_data(GuardedTensor({DType::int8, {2, 2}, {}, nhwc}), nchw);
      },
      ErrorCode::invalid_shape, "rank 4 for format NHWC"));
  EXPECT_TRUE(refused(
      [&] {
        trans_data(GuardedTensor({DType::int64, {1, 1, 1, 1}}), nchw);
      },
      ErrorCode::invalid_dtype, "int64"));
  EXPECT_TRUE(refused(
      [] {
        infer("TransData", {{DType::int8, {-2}}}, {{"format", nhwc}});
      },
      ErrorCode::invalid_format, "only to and from NCHW"));
  EXPECT_TRUE(refused([&] { rms_norm(blocked); }, ErrorCode::invalid_format, "TransData"));
}

}  // namespace
}  // namespace normfuse::test
