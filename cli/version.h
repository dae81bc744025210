#pragma once

#include <string>

namespace baton {

inline constexpr char kVersion[] = "0.1.0";

// Such as "baton 0.1.0 (cuda)". tools/package.sh names its archive after it.
std::string VersionLine();

}  // namespace baton
