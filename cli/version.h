#pragma once

#include <string>

#include "base/version.h"

namespace baton {

// Such as "baton 0.1.0 (cuda)". tools/package.sh names its archive after it.
std::string VersionLine();

}  // namespace baton
