#include "core/engine/local_controls.h"

#include "core/base/clock.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/pki/publisher.h"

namespace lockstep {

bool IsPinnedToAudit(const FileReader& files) {
  return !absl::IsNotFound(files.Stat(kAuditPinPath).status());
}

std::vector<absl::StatusOr<PublicKey>> ReadPins(const FileReader& files) {
  const absl::StatusOr<std::vector<std::string>> names = files.ListOrEmpty(kPublishersPath);
  if (!names.ok()) return {names.status()};
  std::vector<absl::StatusOr<PublicKey>> pins;
  for (const std::string& name : *names) {
    if (name.starts_with('.')) continue;  // such as one that is being written
    const std::string path = JoinPath(kPublishersPath, name);
    const absl::StatusOr<std::string> pem = files.Read(path);
    absl::StatusOr<PublicKey> key = pem.ok() ? ParsePublisher(*pem) : pem.status();
    pins.push_back(key.ok() ? std::move(key) : WithContext(key.status(), path));
  }
  return pins;
}

std::optional<v1::Pause> ReadPause(const FileReader& files, absl::Time now) {
  const absl::StatusOr<std::string> bytes = files.Read(kPausePath);
  if (absl::IsNotFound(bytes.status())) return std::nullopt;
  v1::Pause pause;
  if (!bytes.ok() || !pause.ParseFromString(*bytes) || !pause.has_until()) {
    pause.Clear();
    *pause.mutable_until() = ToProto(absl::FromCivil(absl::CivilYear(9999), absl::UTCTimeZone()));
    pause.set_reason(absl::StrCat(kPausePath, " cannot be read; run lockstep resume"));
  }
  return FromProto(pause.until()) > now ? std::optional(pause) : std::nullopt;
}

absl::Status WritePause(FileWriter& files, const v1::Pause& pause) {
  return files.Write(kPausePath, pause.SerializeAsString(), {.mode = 0644});
}

std::string Describe(const v1::Pause& pause) {
  return absl::StrCat("paused", pause.user().empty() ? "" : " by ", pause.user(), " until ",
                      FormatUtc(FromProto(pause.until())), ": ", pause.reason());
}

}  // namespace lockstep
