#include "core/manifest/result_ids.h"

#include <algorithm>
#include <string>
#include <vector>

#include "core/manifest/schema.h"
#include "proto/manifest.pb.h"

namespace lockstep {
namespace {

std::vector<std::string> OnlyAuditedKeys(const MessageType& type, const std::string& prefix) {
  std::vector<std::string> keys;
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    const std::string key = prefix + field.name();
    if (RulesOf(field).only_audited()) {
      keys.push_back(key);
    } else if (RulesOf(field).group()) {
      std::ranges::move(OnlyAuditedKeys(*field.message_type(), key + "."),
                        std::back_inserter(keys));
    }
  }
  return keys;
}

}  // namespace

bool IsOnlyAudited(string_view id) {
  static const std::vector<std::string> kKeys = OnlyAuditedKeys(*v1::Manifest::descriptor(), "");
  return std::ranges::any_of(kKeys, [id](const std::string& key) { return Covers(key, id); });
}

}  // namespace lockstep
