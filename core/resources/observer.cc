#include "core/resources/observer.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/host/unit_files.h"
#include "core/resources/journal.h"
#include "core/stack/processes.h"

namespace lockstep {
namespace {

const char* DatabaseOf(AccountKind kind) {
  return kind == AccountKind::kUser ? "/etc/passwd" : "/etc/group";
}

absl::StatusOr<uint32_t> FindAccount(const Host& host, AccountKind kind, const std::string& name) {
  uint32_t number = 0;
  if (name == "root" || absl::SimpleAtoi(name, &number)) return number;
  ASSIGN_OR_RETURN(const std::string text, host.files().ReadOrEmpty(DatabaseOf(kind)));
  for (const string_view line : Lines(text)) {
    const std::vector<string_view> fields = absl::StrSplit(line, ':');
    if (fields.size() > 2 && fields[0] == name && absl::SimpleAtoi(fields[2], &number))
      return number;
  }
  return host.LookUpAccount(kind, name);
}

}  // namespace

std::string Observer::RealPath(const std::string& path) {
  const auto [directory, fresh] = real_directories_.try_emplace(std::string(Parent(path)));
  if (fresh) directory->second = host_.files().Resolve(directory->first).value_or(directory->first);
  return JoinPath(directory->second, BaseName(path));
}

absl::StatusOr<const PackageDatabase*> Observer::Packages() {
  const PackageReader& reader = host_.packages();
  if (reads_ != nullptr) std::ranges::copy(reader.StatePaths(), std::back_inserter(reads_->paths));
  if (!packages_) {
    // Asked on both sides, since a transaction may begin or end meanwhile.
    lock_holder_ = reader.LockHolder();
    packages_ = reader.Database();
    if (!lock_holder_) lock_holder_ = reader.LockHolder();
  }
  RETURN_IF_ERROR(packages_->status());
  return &**packages_;
}

absl::StatusOr<UnitState> Observer::Unit(const std::string& unit) {
  const UnitReader* manager = host_.service_manager();
  if (manager == nullptr) return ReadUnitFileState(*this, unit);
  auto known = units_.find(unit);
  if (known == units_.end()) known = units_.emplace(unit, manager->Get(unit)).first;
  if (reads_ != nullptr) reads_->units.push_back(known->second.ok() ? known->second->name : unit);
  Note(JoinPath(kAdminUnitDirectory, unit));
  ASSIGN_OR_RETURN(UnitState state, known->second);
  if (!state.runtime || !state.exists() || state.masked()) return state;

  // systemd overlooks a drop-in whose directory is newer than its own cache of directories.
  ASSIGN_OR_RETURN(const auto drop_ins,
                   ListDropIns(*this, {JoinPath(kAdminUnitDirectory, state.name + ".d")}));
  for (const std::string& path : drop_ins) {
    state.runtime->needs_reload |= std::ranges::count(state.runtime->drop_ins, BaseName(path)) == 0;
  }
  return state;
}

absl::StatusOr<uint32_t> Observer::AccountNumber(AccountKind kind, const std::string& name) {
  Note(DatabaseOf(kind));
  const auto [account, fresh] = accounts_.try_emplace({kind, name});
  if (fresh) account->second = FindAccount(host_, kind, name);
  return account->second;
}

absl::StatusOr<bool> Observer::OwesRestart(string_view id, const UnitState& unit) {
  if (!unit.runtime || !unit.active()) return false;
  if (!journal_) journal_ = ReadJournal(host_.files());
  RETURN_IF_ERROR(journal_->status());
  return std::ranges::any_of((*journal_)->owed_restarts(), [&](const auto& owed) {
    return owed.id() == id && owed.unit() == unit.name &&
           owed.invocation() == unit.runtime->invocation;
  });
}

const absl::StatusOr<GpuInventory>& Observer::Gpus() {
  if (!gpus_) gpus_ = host_.ReadGpus();
  return *gpus_;
}

bool Observer::ContainersHoldGpus() {
  if (!containers_hold_gpus_) containers_hold_gpus_ = AnyContainerHoldsGpu(host_.files());
  return *containers_hold_gpus_;
}

absl::StatusOr<FileInfo> Observer::Stat(string_view path) const {
  Note(path);
  return host_.files().Stat(path);
}

absl::StatusOr<std::string> Observer::Read(string_view path) const {
  if (reads_ != nullptr) Resolve(path).IgnoreError();  // so that a link's target is watched too
  return host_.files().Read(path);
}

absl::StatusOr<std::string> Observer::ReadPart(string_view path, uint64_t offset,
                                               size_t length) const {
  Note(path);
  return host_.files().ReadPart(path, offset, length);
}

absl::StatusOr<std::vector<std::string>> Observer::List(string_view directory) const {
  Note(JoinPath(directory, ""));
  return host_.files().List(directory);
}

absl::StatusOr<std::string> Observer::Resolve(string_view path) const {
  Note(path);
  absl::StatusOr<std::string> resolved = host_.files().Resolve(path);
  if (resolved.ok()) Note(*resolved);
  return resolved;
}

absl::StatusOr<std::string> Observer::ReadTrusted(string_view path) const {
  if (reads_ != nullptr) Resolve(path).IgnoreError();
  return host_.files().ReadTrusted(path);
}

absl::StatusOr<std::string> Observer::ResolveTrusted(string_view path) const {
  if (reads_ != nullptr) Resolve(path).IgnoreError();
  return host_.files().ResolveTrusted(path);
}

void Observer::Note(string_view path) const {
  // Of the kernel's own files, only those that people write raise events.
  const bool silent =
      IsBelow(path, "/sys") || (IsBelow(path, "/proc") && !IsBelow(path, "/proc/sys"));
  if (reads_ == nullptr || (silent && kind() == HostKind::kLive)) return;
  if (reads_->paths.empty() || reads_->paths.back() != path) reads_->paths.emplace_back(path);
}

}  // namespace lockstep
