#pragma once

#include <string>
#include <string_view>

namespace baton::bench {

// Any bytes as one line of UTF-8 that a terminal or XML can hold. Control characters become spaces,
// and "..." stands for what lies past `max_characters`.
std::string Printable(std::string_view bytes, int max_characters = 300);

}  // namespace baton::bench
