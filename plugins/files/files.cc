#include "plugins/files/files.h"

#include <map>

#include "core/base/path.h"
#include "core/base/status.h"
#include "core/manifest/formats.h"
#include "core/manifest/secrets.h"
#include "core/resources/file.h"

namespace lockstep {
namespace {

using Entries = google::protobuf::Map<std::string, v1::File>;

std::optional<FileType> TypeOf(const v1::File& file) {
  switch (file.state()) {
    case v1::File::STATE_ABSENT:
      return std::nullopt;
    case v1::File::STATE_DIRECTORY:
      return FileType::kDirectory;
    case v1::File::STATE_LINK:
      return FileType::kLink;
    default:
      return FileType::kRegular;
  }
}

bool TakesWhatIsThere(const v1::File& file) { return file.state() == v1::File::STATE_UNSPECIFIED; }

std::optional<std::string> BodyOf(const v1::File& file) {
  if (file.has_content()) return file.content();
  if (file.has_source()) return file.source();
  if (file.has_secret()) return file.secret();
  return file.has_link() ? std::optional(file.link()) : std::nullopt;
}

std::string Expected(const v1::File& file) {
  if (file.has_link()) return "link to " + file.link();
  const bool has_content = file.has_content() || file.has_source() || file.has_secret();
  std::string text = has_content ? "declared content" : NameOfType(TypeOf(file));
  if (TakesWhatIsThere(file)) text = "present";
  if (!TypeOf(file)) return text;
  if (file.has_mode()) absl::StrAppend(&text, ", mode ", FormatMode(file.mode()));
  if (file.has_owner()) absl::StrAppend(&text, ", owner ", file.owner());
  if (file.has_group()) absl::StrAppend(&text, ", group ", file.group());
  return text;
}

absl::Status SetAccount(AccountKind kind, const std::string& name, std::optional<uint32_t>& number,
                        Observer& observer, Assessment& assessment) {
  if (name.empty()) return absl::OkStatus();
  const absl::StatusOr<uint32_t> found = observer.AccountNumber(kind, name);
  if (!absl::IsNotFound(found.status())) {
    ASSIGN_OR_RETURN(number, found);
  } else {
    assessment.Obstructed("there is no ", kind == AccountKind::kUser ? "user " : "group ",
                          Quote(name), "; create it, or give its number");
  }
  return absl::OkStatus();
}

absl::Status Assess(const std::string& path, const v1::File& file, Observer& observer,
                    Assessment& assessment) {
  if (file.has_secret() && file.secret().empty()) return MissingSecretError();
  FileClaim claim{.path = path,
                  .type = TypeOf(file),
                  .content = BodyOf(file),
                  .takes_what_is_there = TakesWhatIsThere(file),
                  .sensitive = file.sensitive() || file.has_secret()};
  for (const std::string& unit : file.restart()) claim.read_by.push_back(FullUnitName(unit));
  if (claim.type && claim.type != FileType::kLink) {
    if (file.has_secret()) claim.attributes.mode = 0600;
    if (file.has_mode()) claim.attributes.mode = file.mode();
    RETURN_IF_ERROR(
        SetAccount(AccountKind::kUser, file.owner(), claim.attributes.owner, observer, assessment));
    RETURN_IF_ERROR(SetAccount(AccountKind::kGroup, file.group(), claim.attributes.group, observer,
                               assessment));
  }
  ASSIGN_OR_RETURN(assessment.observed, ClaimFile(std::move(claim), observer, assessment));
  if (assessment.observed.empty())
    assessment.observed = assessment.obstructed ? "other owner" : "as declared";
  return absl::OkStatus();
}

// The nearest entry above `path`, or the end.
Entries::const_iterator Enclosing(const Entries& entries, string_view path) {
  for (path = Parent(path); path != "/"; path = Parent(path)) {
    if (const auto found = entries.find(std::string(path)); found != entries.end()) return found;
  }
  return entries.end();
}

std::vector<Goal> Goals(const v1::Manifest& manifest) {
  // A directory is made before what is in it, and removed after.
  std::map<std::string, std::vector<std::string>> after;
  for (const auto& [path, file] : manifest.files()) {
    const auto above = Enclosing(manifest.files(), path);
    if (above == manifest.files().end()) continue;
    if (TypeOf(above->second)) {
      after[path].push_back(EntryId("files", above->first));
    } else {
      after[above->first].push_back(EntryId("files", path));
    }
  }
  std::vector<Goal> goals;
  for (const auto& [path, file] : manifest.files()) {
    Goal& goal = goals.emplace_back(Goal{EntryId("files", path), Expected(file),
                                         std::bind_front(Assess, path, std::cref(file))});
    if (const auto first = after.find(path); first != after.end())
      goal.after = std::move(first->second);
  }
  return goals;
}

// What is wrong with an entry, or nothing.
std::string MistakeIn(const std::string& path, const v1::File& file, const Entries& entries,
                      const Provenance& setting) {
  if (IsBelow(path, "/proc") || IsBelow(path, "/sys")) {
    return "is the kernel's, and cannot be kept as a file; for /proc/sys, use `sysctl`";
  }
  if (path == kMachineStateDirectory || IsBelow(path, kMachineStateDirectory)) {
    return "is Lockstep's own state; choose another path";
  }
  if (TypeOf(file) == FileType::kLink && !file.has_link())
    return "has no target; add \"link: PATH\"";
  // One that a lower layer gave was meant for the file that this link replaces.
  const auto beside_link = [&](const char* key) {
    return setting.Field(key) != nullptr &&
           setting.Field(key)->priority >= setting.Field("link")->priority;
  };
  if (file.has_link() && (beside_link("mode") || beside_link("owner") || beside_link("group"))) {
    return "is a link, which has no mode or owner of its own; set those on its target";
  }
  const auto above = Enclosing(entries, path);
  if (above != entries.end() && TypeOf(file) && !TakesWhatIsThere(above->second) &&
      TypeOf(above->second) != FileType::kDirectory && TypeOf(above->second) != FileType::kLink) {
    return absl::StrCat("lies in ", above->first, ", which is not declared as a directory; ",
                        "give that \"state: directory\"");
  }
  return "";
}

void Validate(const Desired& desired, Diagnostics& diagnostics) {
  for (const auto& [path, file] : desired.manifest.files()) {
    const Provenance& setting = desired.settings.at(EntryId("files", path));
    const std::string mistake = MistakeIn(path, file, desired.manifest.files(), setting);
    if (!mistake.empty()) diagnostics.Error(setting.where, path, " ", mistake);
  }
}

}  // namespace

Plugin FilesPlugin() { return {Goals, Validate}; }

}  // namespace lockstep
