#include "core/resources/journal.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/machine.h"

namespace lockstep {
namespace {

constexpr uint32_t kFormat = 1;
constexpr size_t kCopiesKept = 10;

std::string StatePath(string_view name) { return JoinPath(kMachineStateDirectory, name); }

}  // namespace

absl::StatusOr<v1::Journal> ReadJournal(const FileReader& files) {
  const std::string path = StatePath("journal");
  ASSIGN_OR_RETURN(const std::string bytes, files.ReadOrEmpty(path));
  v1::Journal journal;
  if (!journal.ParseFromString(bytes)) {
    return absl::DataLossError(
        path + " is damaged; remove it, and restart any service whose files changed lately");
  }
  if (journal.format() > kFormat) {
    return absl::FailedPreconditionError(path + " is from a later release; upgrade Lockstep here");
  }
  return journal;
}

absl::StatusOr<Journal> Journal::Open(const FileReader& reader, FileWriter& writer,
                                      const Clock& clock) {
  Journal journal(reader, writer, clock);
  absl::StatusOr<std::unique_ptr<FileLock>> lock = writer.Lock(StatePath("run.lock"));
  if (absl::IsUnavailable(lock.status())) {
    return absl::UnavailableError("deferred: another Lockstep run is changing this machine");
  }
  ASSIGN_OR_RETURN(journal.lock_, std::move(lock));
  ASSIGN_OR_RETURN(journal.record_, ReadJournal(reader));
  return journal;
}

absl::StatusOr<std::vector<v1::Repair>> Journal::Recover() {
  std::vector<v1::Repair> interrupted(record_.in_flight().begin(), record_.in_flight().end());
  if (interrupted.empty()) return interrupted;
  for (v1::Repair& repair : interrupted) repair.set_outcome(v1::Repair::OUTCOME_INTERRUPTED);
  for (const std::string& path : record_.paths_in_flight()) {
    writer_->Remove(TemporaryPathFor(path)).IgnoreError();
  }
  RETURN_IF_ERROR(End());
  return interrupted;
}

absl::Status Journal::Begin(const v1::Journal& intent) {
  auto& owed = *record_.mutable_owed_restarts();
  const auto renewed = [&](const v1::Journal::OwedRestart& old) {
    return std::ranges::any_of(intent.owed_restarts(), [&](const auto& fresh) {
      return fresh.id() == old.id() && fresh.unit() == old.unit();
    });
  };
  owed.erase(std::ranges::remove_if(owed, renewed).begin(), owed.end());
  record_.MergeFrom(intent);
  return Save();
}

absl::Status Journal::End() {
  record_.clear_in_flight();
  record_.clear_paths_in_flight();
  return Save();
}

absl::Status Journal::Save() {
  record_.set_format(kFormat);
  // Readable by all, because `lockstep check` needs no root.
  return writer_->Write(StatePath("journal"), record_.SerializeAsString(), {.mode = 0644});
}

absl::Status Journal::KeepCopy(string_view path) {
  const absl::StatusOr<FileInfo> info = reader_->Stat(path);
  if (absl::IsNotFound(info.status())) return absl::OkStatus();
  RETURN_IF_ERROR(info.status());
  const bool is_link = info->type == FileType::kLink;
  if (!is_link && info->type != FileType::kRegular) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string content,
                   is_link ? info->link_target : reader_->ReadTrusted(path));

  const std::string top = StatePath("backups");
  if (const auto made = reader_->Stat(top); !made.ok() || made->mode != 0700) {
    RETURN_IF_ERROR(writer_->MakeDirectory(top, {.mode = 0700}));
  }
  const std::string directory = absl::StrCat(top, path);
  ASSIGN_OR_RETURN(std::vector<std::string> copies, reader_->ListOrEmpty(directory));
  std::erase_if(copies, [](const std::string& copy) { return !absl::ascii_isdigit(copy[0]); });
  // Numbered, because the clock may go back.
  uint64_t last = 0;
  if (!copies.empty())
    std::ignore = absl::SimpleAtoi(copies.back().substr(0, copies.back().find('.')), &last);
  copies.push_back(absl::StrCat(absl::Dec(last + 1, absl::kZeroPad8), ".", FormatUtc(clock_->Now()),
                                is_link ? ".link" : ""));
  RETURN_IF_ERROR(writer_->Write(JoinPath(directory, copies.back()), content, {.mode = 0600}));

  for (size_t i = 1; i + kCopiesKept <= copies.size(); ++i) {
    writer_->Remove(JoinPath(directory, copies[i])).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace lockstep
