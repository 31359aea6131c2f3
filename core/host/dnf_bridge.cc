#include "core/host/dnf_bridge.h"

#include "absl/strings/strip.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/disk_files.h"
#include "core/host/dnf_config.h"
#include "core/host/package_runner.h"
#include "core/host/rpm_database.h"

namespace lockstep {
namespace {

using Json = nlohmann::json;

constexpr const char* kBridge =
#include "host/dnf_bridge.inc"
    ;

// The Python that has dnf's library, which need not be the one called python3.
absl::StatusOr<std::string> InterpreterOfDnf(const FileReader& files) {
  ASSIGN_OR_RETURN(const std::string start, files.ReadPart(kDnfProgram, 0, 256));
  string_view line = string_view(start).substr(0, start.find('\n'));
  if (!absl::ConsumePrefix(&line, "#!") || !absl::StrContains(line, "python")) {
    return absl::FailedPreconditionError(
        absl::StrCat(kDnfProgram, " is not dnf 4, the only one that can change packages"));
  }
  return std::string(Words(line).front());
}

absl::StatusOr<std::string> InterpreterToBorrow(const std::string& root) {
  ASSIGN_OR_RETURN(const std::unique_ptr<FileReader> ours, OpenDiskReader("/"));
  if (ours->Exists(kDnfProgram)) return InterpreterOfDnf(*ours);
  return absl::FailedPreconditionError(absl::StrCat("there is no ", kDnfProgram,
                                                    root == "/" ? "" : " here or in " + root,
                                                    "; install dnf first"));
}

absl::Duration DeadlineOf(DnfWork work) {
  if (work == DnfWork::kQuery) return kPackageQueryDeadline;
  return work == DnfWork::kRefresh ? kPackageRefreshDeadline : kPackageTransferDeadline;
}

}  // namespace

absl::StatusOr<Json> ParseDnfReply(const SubprocessResult& result) {
  const std::vector<string_view> lines = Lines(Trim(result.output));
  const string_view last = lines.empty() ? "" : lines.back();
  Json reply = Json::parse(last.begin(), last.end(), nullptr, /*allow_exceptions=*/false);
  if (!reply.is_object())
    return absl::UnknownError(absl::StrCat("dnf exited with ", result.exit_code, ": ", last));
  if (reply.contains("answer")) return std::move(reply["answer"]);
  const Json kind = reply["kind"];
  const Json& error = reply["error"];
  const std::string message = Abbreviate(error.is_string() ? error.get<std::string>() : last, 900);
  if (kind == "locked") return absl::UnavailableError("deferred: dnf: " + message);
  if (kind == "missing") return absl::NotFoundError(message);
  if (kind == "hidden") return absl::FailedPreconditionError(message);
  return absl::UnknownError("dnf: " + message);
}

absl::StatusOr<Json> CallDnf(const PackageSite& site, DnfWork work, Json request) {
  const bool borrows = !site.files.Exists(kDnfProgram);
  const bool chrooted = !borrows && site.root != "/";
  ASSIGN_OR_RETURN(std::string python,
                   borrows ? InterpreterToBorrow(site.root) : InterpreterOfDnf(site.files));
  request["root"] = borrows ? site.root : "/";
  request["database"] = std::string(Parent(FindRpmDatabase(site.files)));
  request["writes"] = work != DnfWork::kQuery;
  std::string text = request.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  Subprocess program = PackageProgram(
      site, {std::move(python), "-IB", "-c", kBridge, std::move(text)}, {}, DeadlineOf(work));
  if (borrows) program.root = "/";
  // In a chroot /dev is memory that only this child sees, so its scratch files leave no trace.
  if (chrooted) program.environment.emplace_back("TMPDIR=/dev");
  if (work == DnfWork::kTransaction) program = Uninterruptible(site, std::move(program));
  ASSIGN_OR_RETURN(const SubprocessResult result, Run(program, site.progress));
  return ParseDnfReply(result);
}

}  // namespace lockstep
