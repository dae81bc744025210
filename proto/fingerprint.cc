#include "proto/fingerprint.h"

#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace baton {
namespace {

using Fields = google::protobuf::Map<std::string, std::string>;

std::string ValueOf(const Fields& fields, const std::string& name) {
  const auto it = fields.find(name);
  return it == fields.end() ? "none" : it->second;
}

absl::Status CheckSameFields(const Fields& ours, const Fields& theirs) {
  std::set<std::string> names;
  for (const Fields* fields : {&ours, &theirs}) {
    for (const auto& [name, value] : *fields) names.insert(name);
  }
  for (const std::string& name : names) {
    if (ValueOf(ours, name) == ValueOf(theirs, name)) continue;
    return absl::FailedPreconditionError(absl::StrCat("fingerprints differ in ", name, ": ",
                                                      ValueOf(ours, name), " against ",
                                                      ValueOf(theirs, name)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSameFingerprint(const wire::Fingerprint& ours, const wire::Fingerprint& theirs) {
  RETURN_IF_ERROR(CheckSameFields(ours.model(), theirs.model()));
  return CheckSameFields(ours.numerics(), theirs.numerics());
}

absl::Status CheckMayPair(const wire::Fingerprint& ours, const wire::Fingerprint& theirs) {
  RETURN_IF_ERROR(CheckSameFields(ours.model(), theirs.model()));
  const absl::Status same = CheckSameFields(ours.numerics(), theirs.numerics());
  if (same.ok() || (ours.allows_unlike_numerics() && theirs.allows_unlike_numerics())) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(
      absl::StrCat(same.message(), " (--allow-unlike-numerics on both nodes waives this)"));
}

std::string NumericsId(const wire::Fingerprint& fingerprint) {
  const std::map<std::string, std::string> sorted(fingerprint.numerics().begin(),
                                                  fingerprint.numerics().end());
  return absl::StrJoin(sorted, "\n", absl::PairFormatter("="));
}

}  // namespace baton
