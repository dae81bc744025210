// Compiles a GrammarSpec. Its work is bounded whatever the spec, but can reach a good part of a
// second, so it is not for an event loop. Thread-safe.
#pragma once

#include "absl/status/statusor.h"
#include "text/grammar/builder.h"
#include "text/grammar/grammar.h"
#include "text/grammar/grammar_spec.h"

namespace baton {

// INVALID_ARGUMENT, with the cause, for a spec that is malformed, too large or too complex, that
// has a keyword which would not be enforced, or that no text but the empty one matches.
absl::Status CheckGrammar(const GrammarSpec& spec);

// The same, for text that has only the bytes of `alphabet`.
absl::StatusOr<grammar::Grammar> CompileGrammar(const GrammarSpec& spec,
                                                const grammar::Alphabet& alphabet);

}  // namespace baton
