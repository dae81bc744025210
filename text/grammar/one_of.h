// A grammar can say "any of", and not "exactly one of". The two are the same only where no value
// can fit two alternatives.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "text/grammar/schema_reader.h"

namespace baton::grammar {

struct Exclusion {
  bool holds = false;
  // If not null, it holds only for objects that have this member of `properties`, whose values tell
  // the alternatives apart.
  const Json* tag = nullptr;
};

// Whether the alternatives exclude each other by their types, their listed values or a tag.
Exclusion FindExclusion(std::span<const Conjunction> alternatives, SchemaReader& reader);

}  // namespace baton::grammar
