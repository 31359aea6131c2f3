#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "core/base/text.h"
#include "proto/revision.pb.h"

// A layer holds only a secret's name. Its value joins the attachments of those who merge it.
namespace lockstep {

inline constexpr size_t kLargestSecret = 1 << 20;

// Its place among attachments, which no digest can take.
inline std::string SecretKey(string_view name) { return absl::StrCat("secret ", name); }

// Every name in the layer.
std::set<std::string> SecretsOf(const v1::Layer& layer);

// The error of a setting whose secret is not at hand.
absl::Status MissingSecretError();

}  // namespace lockstep
