#include <cstddef>
#include <cstdint>

#include "bazel/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  baton::FuzzOne({reinterpret_cast<const char*>(data), size});
  return 0;
}
