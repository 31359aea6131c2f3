#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "core/host/files.h"
#include "core/host/gpus.h"
#include "core/host/packages.h"
#include "core/host/programs.h"
#include "core/host/progress.h"
#include "core/host/units.h"

namespace lockstep {

enum class HostKind : uint8_t {
  kLive,
  kCapture,  // a tree with the /proc and /sys of a machine that was running
  kImage,    // a tree that does not run
};

enum class AccountKind : uint8_t { kUser, kGroup };

// Everything that can be read of a machine, and nothing that can change it.
class Host {
 public:
  virtual ~Host() = default;

  virtual HostKind kind() const = 0;
  virtual const FileReader& files() const = 0;
  virtual const PackageReader& packages() const = 0;
  // Null where systemd does not run; then only the units' files can tell anything.
  virtual const UnitReader* service_manager() const = 0;
  // The number of an account that /etc lacks, from the machine's directory service if it has one.
  virtual absl::StatusOr<uint32_t> LookUpAccount(AccountKind kind,
                                                 const std::string& name) const = 0;
  // Runs a program that only reports. A tree is never run just to be judged: FailedPrecondition.
  virtual absl::StatusOr<SubprocessResult> Ask(const Program& program) const = 0;
  // Asks NVML, which loads the driver if it can. A tree has none to ask. FailedPrecondition if its
  // library does not match the loaded driver.
  virtual absl::StatusOr<GpuInventory> ReadGpus() const = 0;
};

struct HostWriter {
  std::unique_ptr<FileWriter> files;
  std::unique_ptr<PackageWriter> packages;
  std::unique_ptr<UnitWriter> units;
  std::unique_ptr<ProgramRunner> programs;
  std::unique_ptr<GpuWriter> gpus;
  // The content of the running program, for a machine that needs Lockstep and lacks it.
  std::function<absl::StatusOr<std::string>()> own_program;
};

class Machine {
 public:
  virtual ~Machine() = default;

  virtual const Host& host() const = 0;
  // The only way to change the machine. An audit never calls it.
  virtual absl::StatusOr<HostWriter> OpenWriter() = 0;
};

// The running machine if `root` is "/"; otherwise the tree at `root`, and nothing outside
// it. `progress` must outlive the result.
absl::StatusOr<std::unique_ptr<Machine>> OpenMachine(const std::string& root, Progress& progress);

// Where Lockstep keeps what belongs to a machine, whichever program works on it.
constexpr string_view kMachineStateDirectory = "/var/lib/lockstep";

std::string HostnameOf(const FileReader& files);

}  // namespace lockstep
