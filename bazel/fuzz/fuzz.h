// What each NAME_fuzz.cc defines. baton_fuzzer in bazel/defs.bzl builds it.
#pragma once

#include <string_view>

namespace baton {

// Gives any bytes to the code under test, and CHECKs what must hold for all of them. Runs in the
// root of the repository or of the runfiles.
void FuzzOne(std::string_view input);

}  // namespace baton
