#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>

#include "core/base/status.h"
#include "core/host/package_managers.h"
#include "core/host/subprocess.h"

namespace lockstep {

enum class DnfWork : uint8_t { kQuery, kRefresh, kDownload, kTransaction };

// Has dnf's own library answer a request: see dnf_bridge.py.
absl::StatusOr<nlohmann::json> CallDnf(const PackageSite& site, DnfWork work,
                                       nlohmann::json request);

// The answer or the error on the bridge's last line.
absl::StatusOr<nlohmann::json> ParseDnfReply(const SubprocessResult& result);

// The answer as a list of rows. Its shape is checked, since an image brings its own Python.
template <typename Row>
absl::StatusOr<std::vector<Row>> DnfRows(const absl::StatusOr<nlohmann::json>& answer) {
  RETURN_IF_ERROR(answer.status());
  try {
    return answer->get<std::vector<Row>>();
  } catch (const nlohmann::json::exception& error) {
    return absl::UnknownError(absl::StrCat("dnf's answer cannot be read: ", error.what()));
  }
}

}  // namespace lockstep
