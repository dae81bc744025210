// From a JSON schema to a rule whose every text is valid under it.
//
// The rule leaves out some valid texts: properties come in the schema's order, and properties that
// it does not name come only where it names none or speaks of others.
#pragma once

#include "text/grammar/builder.h"
#include "text/grammar/json.h"
#include "text/grammar/json_rules.h"

namespace baton::grammar {

// `schema` must outlive `rules`.
NodeId CompileSchema(const Json& schema, Builder& builder, JsonRules& rules);

}  // namespace baton::grammar
