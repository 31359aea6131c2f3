#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/host/machine.h"
#include "proto/journal.pb.h"

namespace lockstep {

// What an observation rested on, and so what to watch. A path that ends in "/" is a listing.
struct Reads {
  std::vector<std::string> paths;
  std::vector<std::string> units;
};

// A plugin's view of the machine at one moment. It cannot write. It notes all that is read through
// it, so that no plugin can forget to say what to watch.
class Observer final : private FileReader {
 public:
  explicit Observer(const Host& host, bool diskless = false) : host_(host), diskless_(diskless) {}

  // Notes reads in `reads` from now on, unless it is null.
  void NoteIn(Reads* reads) { reads_ = reads; }

  HostKind kind() const { return host_.kind(); }
  // Whether there is any running state to judge.
  bool runs() const { return kind() != HostKind::kImage; }
  // Whether each boot starts afresh from an image, and not from what is on the machine now.
  bool diskless() const { return diskless_; }

  const FileReader& files() const { return *this; }
  // With the links before its last name resolved, so that claims on one file meet under one name.
  std::string RealPath(const std::string& path);
  // NotFound where there is no package manager that we can read.
  absl::StatusOr<const PackageDatabase*> Packages();
  // Who was in the middle of changing packages when they were read.
  const std::optional<std::string>& package_lock_holder() const { return lock_holder_; }
  absl::StatusOr<UnitState> Unit(const std::string& unit);
  // NotFound if there is no such account.
  absl::StatusOr<uint32_t> AccountNumber(AccountKind kind, const std::string& name);
  // Whether `unit` still runs on what result `id` has since changed.
  absl::StatusOr<bool> OwesRestart(string_view id, const UnitState& unit);
  // As Host::Ask. What the answer rests on is watched only if it is also read through files().
  absl::StatusOr<SubprocessResult> Ask(const Program& program) const { return host_.Ask(program); }
  // As Host::ReadGpus, and asked once. A change raises no event.
  const absl::StatusOr<GpuInventory>& Gpus();

  // Then reloading systemd can take their GPUs away.
  bool ContainersHoldGpus();

 private:
  absl::StatusOr<FileInfo> Stat(string_view path) const override;
  absl::StatusOr<std::string> Read(string_view path) const override;
  absl::StatusOr<std::string> ReadPart(string_view path, uint64_t offset,
                                       size_t length) const override;
  absl::StatusOr<std::vector<std::string>> List(string_view directory) const override;
  absl::StatusOr<std::string> Resolve(string_view path) const override;
  absl::StatusOr<std::string> ReadTrusted(string_view path) const override;
  absl::StatusOr<std::string> ResolveTrusted(string_view path) const override;
  absl::StatusOr<uint64_t> FreeSpace(string_view directory) const override {
    return host_.files().FreeSpace(directory);
  }
  void Note(string_view path) const;

  const Host& host_;
  bool diskless_;
  Reads* reads_ = nullptr;
  std::map<std::string, std::string> real_directories_;
  std::optional<absl::StatusOr<PackageDatabase>> packages_;
  std::optional<std::string> lock_holder_;
  std::map<std::string, absl::StatusOr<UnitState>> units_;
  std::map<std::pair<AccountKind, std::string>, absl::StatusOr<uint32_t>> accounts_;
  std::optional<absl::StatusOr<v1::Journal>> journal_;
  std::optional<absl::StatusOr<GpuInventory>> gpus_;
  std::optional<bool> containers_hold_gpus_;
};

}  // namespace lockstep
