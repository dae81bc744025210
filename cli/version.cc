#include "cli/version.h"

namespace baton {

std::string VersionLine() {
  const std::string version = std::string("baton ") + kVersion;
#ifdef BATON_WITH_CUDA
  return version + " (cuda)";
#else
  return version + " (cpu)";
#endif
}

}  // namespace baton
