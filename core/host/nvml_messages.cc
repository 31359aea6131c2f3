#include "core/host/nvml_messages.h"

#include <nlohmann/json.hpp>

// NOLINTBEGIN(readability-identifier-naming): the library looks for these names.
template <>
struct nlohmann::adl_serializer<absl::Status> {
  static void to_json(json& out, const absl::Status& status) {
    out = json::array({status.code(), std::string(status.message())});
  }
  static void from_json(const json& in, absl::Status& status) {
    status = absl::Status(in.at(0).get<absl::StatusCode>(), in.at(1).get<std::string>());
  }
};

template <typename T>
struct nlohmann::adl_serializer<absl::StatusOr<T>> {
  static void to_json(json& out, const absl::StatusOr<T>& reading) {
    if (reading.ok()) {
      out["value"] = *reading;
    } else {
      out["error"] = reading.status();
    }
  }
  static void from_json(const json& in, absl::StatusOr<T>& reading) {
    if (in.contains("value")) {
      reading = in.at("value").get<T>();
    } else {
      const auto error = in.at("error").get<absl::Status>();
      reading = error.ok() ? absl::InternalError("NVML gave neither a value nor an error") : error;
    }
  }
};
// NOLINTEND(readability-identifier-naming)

namespace lockstep {

// NOLINTBEGIN(misc-use-internal-linkage): they are found only in their types' namespace.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuMode, current, pending)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuPower, limit, enforced, at_boot, least, most)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuClock, now, fastest)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MigProfile, name, most, size, starts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MigInstance, profile, start, filled)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MigLayout, profiles, instances)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuFabric, stage, failure)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gpu, index, address, fault, persistence, ecc, power, clock, mig,
                                   mig_layout, fabric)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GpuOrder, verb, value, most, profile, address)

namespace nvml {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, orders, seconds)
// NOLINTEND(misc-use-internal-linkage)

namespace {

using Json = nlohmann::json;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <typename T>
absl::StatusOr<T> Decode(string_view text) {
  try {
    return Json::parse(text.begin(), text.end()).get<T>();
  } catch (const Json::exception&) {
    return absl::InternalError("cannot understand this message about NVML: " + Quote(text));
  }
}

}  // namespace

std::string Encode(const Request& request) { return Dump(request); }
std::string Encode(const Answer& answer) { return Dump(answer); }

absl::StatusOr<Request> DecodeRequest(string_view text) { return Decode<Request>(text); }

Answer DecodeAnswer(string_view text) {
  const absl::StatusOr<Answer> answer = Decode<Answer>(text);
  if (!answer.ok()) return answer.status();
  return *answer;
}

}  // namespace nvml
}  // namespace lockstep
