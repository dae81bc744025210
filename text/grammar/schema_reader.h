// Reads a JSON schema's keywords: checks each, and follows `$ref` and `allOf`.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/grammar/budget.h"
#include "text/grammar/json.h"

namespace baton::grammar {

using Schemas = std::vector<const Json*>;

// Everything that one value must satisfy.
struct Conjunction {
  // The value of `keyword` in each schema that has it.
  std::vector<const Json*> All(std::string_view keyword) const;
  bool Has(std::string_view keyword) const { return !All(keyword).empty(); }
  // The tightest of a keyword that counts, such as minItems or maxItems.
  int Min(std::string_view keyword) const;
  int Max(std::string_view keyword) const;

  bool operator==(const Conjunction&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Conjunction& c) {
    return H::combine(std::move(hash), c.schemas, c.unions, c.is_false);
  }

  Schemas schemas;                  // Only those with a keyword that is about the value itself.
  std::vector<const Json*> unions;  // The arrays of anyOf and oneOf that are yet to be chosen from.
  bool is_false = false;
};

// Null if the schema lacks the keyword, or sets it to null where that is no value of it.
const Json* Keyword(const Json& schema, std::string_view keyword);

class SchemaReader {
 public:
  SchemaReader(const Json& root, Budget& budget) : root_(root), budget_(budget) {}

  Budget& budget() { return budget_; }

  // `base` and `schemas` together. Fails on a keyword that is malformed or that nothing would
  // enforce, so the keywords of the result can be trusted to have the right form.
  Conjunction Read(const Schemas& schemas, Conjunction base = {});

  // Fails with the keyword's name and place. `keyword` is a member of a schema.
  void Refuse(const Json& keyword, std::string_view complaint);

 private:
  // Whether any of the schema's keywords is about the value itself.
  bool CheckKeywords(const Json& schema);
  const Json* Resolve(const Json& ref);

  const Json& root_;
  Budget& budget_;
};

}  // namespace baton::grammar
