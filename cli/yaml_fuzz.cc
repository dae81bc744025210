#include "absl/log/check.h"
#include "bazel/fuzz/fuzz.h"
#include "cli/yaml.h"

namespace baton {

// JSON is YAML, so whatever is read must read the same from its own JSON.
void FuzzOne(std::string_view input) {
  const absl::StatusOr<YamlValue> value = ParseYaml(input);
  if (!value.ok()) return;
  const std::string json = ToJson(*value);
  const absl::StatusOr<YamlValue> again = ParseYaml(json);
  CHECK_OK(again.status());
  CHECK_EQ(ToJson(*again), json);
}

}  // namespace baton
