#include "text/grammar/one_of.h"

#include <algorithm>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "text/grammar/value_rules.h"

namespace baton::grammar {
namespace {

// Adds the values of `types` that `all` lists. False unless it lists its values, and those are new
// scalars.
bool AddNewValues(const Conjunction& all, Types types, Budget& budget,
                  absl::flat_hash_set<std::string>& seen) {
  const auto values = ListedValues(all, budget);
  return values && std::ranges::all_of(*values, [&](const Json* value) {
           const Types type = TypeOf(*value) & types;
           if (type == 0) return true;
           return (type & (kArray | kObject)) == 0 && seen.insert(Identity(*value)).second;
         });
}

const Json* FindTag(const std::vector<const Conjunction*>& objects, SchemaReader& reader) {
  for (const Json* properties : objects.front()->All("properties")) {
    for (const Json& property : properties->items) {
      absl::flat_hash_set<std::string> seen;
      const auto stands_apart = [&](const Conjunction* object) {
        if (object->Has("patternProperties") || !reader.budget().Spend(std::ssize(property.key)))
          return false;
        const Conjunction tag = reader.Read(SchemasOfProperty(*object, property.key));
        return AddNewValues(tag, kAllTypes, reader.budget(), seen);
      };
      if (std::ranges::all_of(objects, stands_apart)) return &property;
    }
  }
  return nullptr;
}

}  // namespace

Exclusion FindExclusion(std::span<const Conjunction> alternatives, SchemaReader& reader) {
  Budget& budget = reader.budget();
  std::vector<Types> accepted;
  Types written = 0;
  for (const Conjunction& all : alternatives) {
    if (!budget.ok()) return {};
    Types types = AcceptedTypes(all);
    const auto values = ListedValues(all, budget);
    if (values) {
      types = 0;
      for (const Json* value : *values) types |= TypeOf(*value);
    }
    accepted.push_back(types);
    written |= values || !all.unions.empty() ? types : WrittenTypes(all);
  }
  Exclusion exclusion{.holds = true};
  for (Types type = 1; type < kAllTypes; type *= 2) {
    std::vector<const Conjunction*> rivals;
    for (size_t i = 0; i < alternatives.size(); ++i) {
      if ((accepted[i] & written & type) != 0) rivals.push_back(&alternatives[i]);
    }
    absl::flat_hash_set<std::string> seen;
    const auto is_listed = [&](const Conjunction* all) {
      return AddNewValues(*all, type, budget, seen);
    };
    if (rivals.size() < 2 || std::ranges::all_of(rivals, is_listed)) continue;
    if (type == kObject) exclusion.tag = FindTag(rivals, reader);
    if (exclusion.tag == nullptr) return {};
  }
  return exclusion;
}

}  // namespace baton::grammar
