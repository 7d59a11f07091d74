// The parsers under the sanitizers. tests/python/test_cli_files.py has them read real files.
#include "fuzz/parsers.h"
#include "support/problem.h"

namespace normfuse::test {
namespace {

std::string npy(const std::string& header, std::size_t data_bytes) {
  return std::string("\x93NUMPY\x01\0", 8) + char(header.size()) + '\0' + header +
         std::string(data_bytes, 'x');
}

std::string npy_of_shape(const std::string& shape, std::size_t data_bytes) {
  return npy("{'descr': '<f2', 'fortran_order': True, 'shape': " + shape + "}", data_bytes);
}

std::string safetensors(const std::string& shape, const std::string& offsets,
                        std::size_t data_bytes) {
  const std::string header =
      R"({"a":{"dtype":"F16","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}}";
  return char(header.size()) + std::string(7, '\0') + header + std::string(data_bytes, 'x');
}

TEST(FileParsers, RefuseEveryTruncationAndSurviveEveryChangedByte) {
  for (const auto& [file, accepts] :
       {std::pair(npy_of_shape("(2, 3)", 12), &try_npy),
        std::pair(safetensors("[2,3]", "[0,12]", 12), &try_safetensors)}) {
    EXPECT_TRUE(accepts(file));
    EXPECT_FALSE(accepts(file + "x"));
    for (std::size_t at = 0; at < file.size(); ++at) {
      const std::vector<char> start(file.data(), file.data() + at);
      EXPECT_FALSE(accepts({start.data(), start.size()})) << at;
      std::string changed = file;
      for (const char byte : {'\0', '\xff', '9', '-', '"', '\\', '[', ','}) {
        changed[at] = byte;
        accepts(changed);
      }
    }
  }
}

TEST(FileParsers, RefuseSizesThatOverflow) {
  for (const std::string lengths :
       {"9223372036854775808, 2", "18446744073709551616, 0", "-1, 0", "2147483648, 0",
        "2147483647, 2147483647, 2147483647, 0", "65536, 65536, 65536, 65536",
        "0, 1, 1, 1, 1, 1, 1, 1, 1", "0.0, 1"}) {
    EXPECT_FALSE(try_npy(npy_of_shape("(" + lengths + ")", 0))) << lengths;
    EXPECT_FALSE(try_safetensors(safetensors("[" + lengths + "]", "[0,0]", 0))) << lengths;
  }
  EXPECT_FALSE(try_safetensors(safetensors("[1]", "[18446744073709551615,1]", 2)));
}

TEST(FileParsers, ReadHeadersThatOtherWritersMake) {
  for (const std::string header :
       {R"({"shape":(2L,3L,),"fortran_order":False,"descr":"<f2"})",
        "{ 'descr' : '=f2' , 'fortran_order' : False , 'shape' : ( 2 , 3 ) , }\r\n"}) {
    EXPECT_TRUE(cli::parse_npy(npy(header, 12)).desc == (TensorDesc{DType::float16, {2, 3}}))
        << header;
  }
}

}  // namespace
}  // namespace normfuse::test
