// The flags that spread a node over several ranks. Like flag_kinds.h, it is for flags.cc alone.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/rank_layout.h"
#include "cli/flag_kinds.h"
#include "cli/roles.h"
#include "cli/security_flags.h"
#include "cli/serve.h"

namespace baton::flags {

inline constexpr char kRankGroup[] = "PARALLELISM FLAGS";

struct LayoutFlag {
  std::string name;
  int RankLayout::* field;
  CLI::Validator range;
  const char* help;
};

inline std::vector<LayoutFlag> LayoutFlags() {
  return {{"tensor-parallel-size", &RankLayout::tensor, Integer(1, 64),
           "Ranks that divide the heads, the MLP and the vocabulary"},
          {"context-parallel-size", &RankLayout::context, PowerOfTwo(1, 16),
           "Ranks that divide each sequence's KV. A node has the product of the two"},
          {"cp-kv-cache-interleave-size", &RankLayout::interleave, PowerOfTwo(1, 256),
           "Consecutive tokens that one of those holds"}};
}

inline void AddRankFlags(CLI::App& app, NodeOptions& node) {
  app.option_defaults()->group(kRankGroup);
  app.allow_non_standard_option_names();
  for (const LayoutFlag& flag : LayoutFlags()) {
    const std::string names = (flag.field == &RankLayout::tensor ? "-tp,--" : "--") + flag.name;
    AddInteger(app, names.c_str(), node.engine.ranks.*flag.field, flag.range, flag.help);
  }
  app.add_flag("--allow-unlike-numerics", node.allow_unlike_numerics,
               "Exchange KV with nodes that round differently, if they allow it too. Tokens may "
               "then depend on the route");
  app.add_flag("--ranks-share-gpus", node.ranks_share_gpus,
               "For tests: run on fewer GPUs than ranks, slowly");
}

inline void AddRoleRankFlags(CLI::App& app, ServeOptions& options) {
  app.option_defaults()->group("PARALLELISM OF ONE ROLE");
  for (const NodeRole role : {NodeRole::kPrefill, NodeRole::kDecode}) {
    for (const LayoutFlag& flag : LayoutFlags()) {
      app.add_option(absl::StrCat("--", RoleName(role), "-", flag.name),
                     options.ranks.Of(role).*flag.field,
                     absl::StrCat("Overrides it on ", RoleName(role), " nodes"))
          ->transform(flag.range);
    }
  }
}

// For the callback of `serve`: what a role was not given is as for all nodes.
inline void ResolveRoleRanks(const CLI::App& app, ServeOptions& options) {
  for (const NodeRole role : {NodeRole::kPrefill, NodeRole::kDecode}) {
    for (const LayoutFlag& flag : LayoutFlags()) {
      if (app.count(absl::StrCat("--", RoleName(role), "-", flag.name)) > 0) continue;
      options.ranks.Of(role).*flag.field = options.node.options.engine.ranks.*flag.field;
    }
  }
}

// The subcommand that a node's other ranks run. The help leaves it out.
template <typename Invocation>
void DefineRank(CLI::App& app, Invocation& result) {
  const auto command = std::make_shared<RankCommand>();
  app.group("");
  app.add_option("NODE", command->node_name)->required();
  app.add_option("RANK", command->rank)->required();
  AddProcessFlags(app, command->process);
  app.callback([&result, command] { result = *command; });
}

}  // namespace baton::flags
