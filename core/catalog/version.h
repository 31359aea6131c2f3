#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/text.h"

namespace lockstep {

// Negative if `a` is the older. It orders as rpm does if either has a mark of rpm's: a tag such as
// ".el9", an underscore or a caret. Otherwise it orders as dpkg does, which also suits drivers.
int CompareVersions(string_view a, string_view b);

// "1:2.3-4" without its "1:".
string_view WithoutEpoch(string_view version);
// Of "3:550.90.07-1.el9" and "2.21.5+cuda12.4", what the software's makers call it.
string_view UpstreamVersion(string_view version);

// The versions that a manifest accepts. A version stands for all that continue it by whole
// components: 550.90 matches 550.90.07 but not 550.9, and "<=550" includes 550.163.01. With no
// epoch it matches any epoch.
class VersionSpec {
 public:
  // "550", "R550", "v12.4", "550.*", ">=550.90, <551".
  static absl::StatusOr<VersionSpec> Parse(string_view text);

  bool Matches(string_view version) const;

  // The version that was written, or nothing if this is a range.
  string_view single() const;
  // One spelling for all that mean the same.
  std::string ToString() const;

 private:
  struct Bound {
    string_view symbol;
    unsigned accepted;  // Relation bits
    std::string version;
  };

  std::vector<Bound> bounds_;
};

}  // namespace lockstep
