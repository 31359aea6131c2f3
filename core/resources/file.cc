#include "core/resources/file.h"

#include <sys/stat.h>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/manifest/formats.h"
#include "core/report/diff.h"
#include "core/resources/unit.h"

namespace lockstep {
namespace {

constexpr size_t kLargestDiffed = 1 << 20;

struct FoundFile {
  std::optional<FileInfo> info;
  std::optional<std::string> content;  // unless there was no need to read it

  std::optional<FileType> type() const { return info ? std::optional(info->type) : std::nullopt; }
};

absl::StatusOr<FoundFile> Observe(const FileClaim& claim, const FileReader& files) {
  absl::StatusOr<FileInfo> info = files.Stat(claim.path);
  if (absl::IsNotFound(info.status())) return FoundFile{};
  RETURN_IF_ERROR(info.status());
  FoundFile found{.info = *info};
  if (info->type == FileType::kLink) {
    found.content = info->link_target;
  } else if (info->type == FileType::kRegular && claim.type == info->type && claim.content &&
             (info->size == claim.content->size() || info->size <= kLargestDiffed)) {
    ASSIGN_OR_RETURN(found.content, files.ReadTrusted(claim.path));
  }
  return found;
}

Stage StageOf(string_view path) {
  return IsBelow(path, "/etc/apt") ? Stage::kSources : Stage::kFiles;
}

void Register(const FileClaim& claim, Observer& observer, Assessment& assessment) {
  const std::string path = observer.RealPath(claim.path);
  assessment.claims.reserve(4);
  const auto add = [&](const char* part, std::string value) {
    assessment.claims.push_back({path, part, std::move(value)});
  };
  if (!claim.takes_what_is_there) add("type", NameOfType(claim.type));
  if (claim.content) add(Claim::kWhole, *claim.content);
  if (claim.attributes.mode) add("mode", absl::StrCat(*claim.attributes.mode));
  if (claim.sensitive) add(Claim::kSensitive, "");
}

// Of a file of the right type: "mode 0600", "owner 1000".
std::vector<std::string> WrongAttributes(const FileAttributes& wanted,
                                         const FileAttributes& other) {
  std::vector<std::string> wrong;
  if (wanted.mode && other.mode && wanted.mode != other.mode) {
    wrong.push_back("mode " + FormatMode(*other.mode));
  }
  if (wanted.owner && other.owner && wanted.owner != other.owner) {
    wrong.push_back(absl::StrCat("owner ", *other.owner));
  }
  if (wanted.group && other.group && wanted.group != other.group) {
    wrong.push_back(absl::StrCat("group ", *other.group));
  }
  return wrong;
}

std::string Describe(std::optional<FileType> type, const std::optional<std::string>& content) {
  if (type == FileType::kLink && content) return "link to " + *content;
  return NameOfType(type);
}

// A rename can neither replace a directory nor make one.
bool MustRemove(const FileClaim& claim, const FoundFile& found) {
  return found.info && (!claim.type || claim.type == FileType::kDirectory ||
                        found.type() == FileType::kDirectory);
}

absl::Status Make(const FileClaim& claim, FileWriter& files) {
  if (!claim.type) return absl::OkStatus();
  if (claim.type == FileType::kDirectory) return files.MakeDirectory(claim.path, claim.attributes);
  // An editor's save can leave the path empty for a moment, and what it then writes must stay.
  if (!claim.content) return files.MakeFile(claim.path, claim.attributes);
  if (claim.type == FileType::kLink) return files.MakeLink(claim.path, *claim.content);
  return files.Write(claim.path, *claim.content, claim.attributes);
}

// Puts the claimed thing in place of whatever is there.
Step Replacement(FileClaim claim, const FoundFile& found) {
  if (claim.sensitive && claim.type == FileType::kRegular && found.type() != claim.type) {
    claim.attributes.mode = claim.attributes.mode.value_or(0600);
  }
  const bool removes = MustRemove(claim, found);
  Step step{.path = claim.path};
  step.run = [removes, claim = std::move(claim)](const Host&, HostWriter& writer) {
    if (removes) RETURN_IF_ERROR(writer.files->Remove(claim.path));
    return Make(claim, *writer.files);
  };
  return step;
}

std::string SummaryOf(const FileClaim& claim) {
  if (!claim.type) return "remove " + claim.path;
  if (claim.type == FileType::kDirectory) return "make the directory " + claim.path;
  return (claim.type == FileType::kLink ? "link " : "write ") + claim.path;
}

std::string DiffOf(const FileClaim& claim, const FoundFile& found) {
  const bool comparable = !found.info || (found.type() == FileType::kRegular && found.content);
  if (claim.sensitive || claim.type != FileType::kRegular || !claim.content || !comparable ||
      claim.content->size() > kLargestDiffed) {
    return "";
  }
  return UnifiedDiff(found.content.value_or(""), *claim.content);
}

bool Differs(const FileClaim& claim, const FoundFile& found) {
  return found.type() != claim.type || (claim.content && found.content != claim.content);
}

// The change, if one is needed. Its `before` says what is wrong.
std::optional<Change> Plan(FileClaim claim, const FoundFile& found) {
  Change change{.stage = StageOf(claim.path), .disruption = v1::DISRUPTION_NONE};
  std::vector<std::string> before;
  std::vector<std::string> after;
  if (found.info && found.type() == claim.type && claim.type != FileType::kLink) {
    const FileAttributes actual{found.info->mode, found.info->owner, found.info->group};
    before = WrongAttributes(claim.attributes, actual);
    after = WrongAttributes(actual, claim.attributes);
  }
  if (Differs(claim, found)) {
    const bool only_content = found.type() == FileType::kRegular && claim.type == found.type();
    before.insert(before.begin(),
                  only_content ? "other content" : Describe(found.type(), found.content));
    after.insert(after.begin(),
                 only_content ? "declared content" : Describe(claim.type, claim.content));
    change.summary = SummaryOf(claim);
    change.diff = DiffOf(claim, found);
    if (MustRemove(claim, found) && !claim.ours) change.disruption = v1::DISRUPTION_RESTART;
    change.action = Replacement(std::move(claim), found);
  } else if (!before.empty()) {
    change.summary = absl::StrCat("set ", absl::StrJoin(after, " and "), " on ", claim.path);
    change.action =
        Step{[path = claim.path, attributes = claim.attributes](const Host&, HostWriter& writer) {
          return writer.files->SetAttributes(path, attributes);
        }};
  } else {
    return std::nullopt;
  }
  change.before = absl::StrJoin(before, ", ");
  change.after = absl::StrJoin(after, ", ");
  return change;
}

std::string Complaint(const FoundFile& found, std::optional<FileType> wanted,
                      const Change& change) {
  if (!found.info) return "is missing";
  if (!wanted) return "exists";
  const bool is_other_thing = found.type() != wanted || wanted == FileType::kLink;
  return (is_other_thing ? "is a " : "has ") + change.before;
}

// Why what is there must not be replaced, or nothing.
absl::StatusOr<std::string> ObstacleTo(const FileClaim& claim, const FoundFile& found,
                                       const FileReader& files) {
  if (found.type() == claim.type) return "";
  if (!found.info && claim.takes_what_is_there) return "is missing; give it a content, or a state";
  if (found.type() == FileType::kOther && claim.type)
    return "is a device, socket or pipe; remove it by hand";
  if (found.type() == FileType::kLink && claim.type && claim.type != FileType::kLink &&
      !claim.content) {
    return "is a link, and replacing it would hide what it leads to; name the real path instead";
  }
  if (found.type() != FileType::kDirectory) return "";
  ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(claim.path));
  return names.empty() ? "" : "is a directory that is not empty; move it away by hand";
}

}  // namespace

std::string NameOfType(std::optional<FileType> type) {
  if (!type) return "absent";
  if (type == FileType::kRegular) return "file";
  if (type == FileType::kDirectory) return "directory";
  return type == FileType::kLink ? "link" : "special file";
}

absl::StatusOr<std::string> ClaimFile(FileClaim claim, Observer& observer, Assessment& assessment) {
  Register(claim, observer, assessment);
  ASSIGN_OR_RETURN(const FoundFile found, Observe(claim, observer.files()));
  if (claim.takes_what_is_there && found.type() == FileType::kDirectory) claim.type = found.type();
  if (claim.sensitive && !claim.attributes.mode && found.type() == FileType::kRegular &&
      (found.info->mode & S_IROTH) != 0) {
    assessment.Warning(claim.path, " is sensitive, yet everyone can read it; give it a mode");
  }
  ASSIGN_OR_RETURN(const std::string obstacle, ObstacleTo(claim, found, observer.files()));
  const std::string path = claim.path;
  if (!obstacle.empty()) {
    assessment.Obstructed(path, " ", obstacle);
    return Describe(found.type(), found.content);
  }
  const std::optional<FileType> type = claim.type;
  const std::vector<std::string> read_by = claim.read_by;
  const bool content_changes = Differs(claim, found);
  std::optional<Change> change = Plan(std::move(claim), found);
  RETURN_IF_ERROR(
      PlanRestarts(read_by, content_changes && change ? &*change : nullptr, observer, assessment));
  if (!change) return "";
  assessment.Drifted(path, " ", Complaint(found, type, *change));
  // Reports travel, and what is private on the node may be a secret that nobody has marked.
  if (!found.info || (found.info->mode & S_IROTH) != 0) assessment.diff += change->diff;
  return assessment.changes.emplace_back(*std::move(change)).before;
}

absl::Status ClaimOwnFile(std::string path, std::string content, Observer& observer,
                          Assessment& assessment) {
  FileClaim claim{
      .path = std::move(path), .content = std::move(content), .attributes = {.mode = 0644}};
  Register(claim, observer, assessment);
  ASSIGN_OR_RETURN(const FoundFile found, Observe(claim, observer.files()));
  std::optional<Change> change = Plan(std::move(claim), found);
  if (change) assessment.changes.push_back(*std::move(change));
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadForEditing(const FileReader& files, const std::string& path) {
  absl::StatusOr<std::string> text = files.ReadTrusted(path);
  return absl::IsNotFound(text.status()) ? "" : text;
}

absl::Status ClaimEdit(EditClaim claim, Observer& observer, Assessment& assessment) {
  ASSIGN_OR_RETURN(const std::string path, observer.files().ResolveTrusted(claim.path));
  ASSIGN_OR_RETURN(const std::string text, ReadForEditing(observer.files(), path));
  const auto met_by = [editor = claim.editor](string_view whole) {
    const absl::StatusOr<std::string> edited = editor(whole);
    return edited.ok() && *edited == whole;
  };
  assessment.claims.push_back({path, claim.part, claim.value, met_by});
  if (!met_by("")) assessment.claims.push_back({path, "type", NameOfType(FileType::kRegular)});

  const absl::StatusOr<std::string> edited = claim.editor(text);
  if (!edited.ok()) {
    assessment.Obstructed(path, " ", edited.status().message());
    return absl::OkStatus();
  }
  if (*edited == text) return PlanRestarts(claim.read_by, nullptr, observer, assessment);
  Change change{.stage = StageOf(path),
                .summary = absl::StrCat("edit ", claim.part, " in ", path),
                .after = claim.value,
                .diff = UnifiedDiff(text, *edited),
                .disruption = v1::DISRUPTION_NONE,
                .action = Edit{path, std::move(claim.editor)}};
  RETURN_IF_ERROR(PlanRestarts(claim.read_by, &change, observer, assessment));
  assessment.changes.push_back(std::move(change));
  return absl::OkStatus();
}

Editor CommentOut(std::function<bool(string_view line)> overrides) {
  return [overrides = std::move(overrides)](string_view text) -> absl::StatusOr<std::string> {
    return absl::StrJoin(absl::StrSplit(text, '\n'), "\n", [&](std::string* out, string_view line) {
      absl::StrAppend(out, overrides(line) ? "# Overridden by Lockstep: " : "", line);
    });
  };
}

}  // namespace lockstep
