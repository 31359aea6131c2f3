#include "core/host/machine.h"

#include <grp.h>
#include <pwd.h>

#include <filesystem>
#include <vector>

#include "core/base/status.h"
#include "core/host/disk_files.h"
#include "core/host/nvml.h"
#include "core/host/package_managers.h"
#include "core/host/systemd.h"
#include "core/host/unit_files.h"

namespace lockstep {
namespace {

absl::Status NoGpusInATree() {
  return absl::UnimplementedError("only a running machine can ask its GPUs");
}

class RealGpuWriter final : public GpuWriter {
 public:
  explicit RealGpuWriter(Nvml* nvml) : nvml_(nvml) {}

  absl::Status Carry(const std::vector<GpuOrder>& orders) override {
    return nvml_ != nullptr ? nvml_->Carry(orders) : NoGpusInATree();
  }

 private:
  Nvml* const nvml_;
};

class RealMachine final : public Machine, public Host {
 public:
  RealMachine(std::string root, HostKind kind, std::unique_ptr<FileReader> files,
              Progress& progress)
      : root_(std::move(root)), kind_(kind), files_(std::move(files)), progress_(progress) {
    if (kind == HostKind::kLive && files_->Exists("/run/systemd/system")) {
      service_manager_ = NewSystemdReader();
    }
    if (kind == HostKind::kLive) nvml_ = std::make_unique<Nvml>(*files_, progress);
    packages_ = NewPackageReader(Packages());
  }

  const Host& host() const override { return *this; }

  absl::StatusOr<HostWriter> OpenWriter() override {
    HostWriter writer;
    ASSIGN_OR_RETURN(writer.files, OpenDiskWriter(root_));
    writer.packages = NewPackageWriter(Packages());
    writer.units = service_manager_ != nullptr ? NewSystemdWriter(progress_)
                                               : NewUnitFileWriter(*files_, *writer.files);
    writer.programs = NewProgramRunner(root_, progress_);
    writer.gpus = std::make_unique<RealGpuWriter>(nvml_.get());
    writer.own_program = [] { return ReadNamedFile("/proc/self/exe", FileReader::kLargestFile); };
    return writer;
  }

  HostKind kind() const override { return kind_; }
  const FileReader& files() const override { return *files_; }
  const PackageReader& packages() const override { return *packages_; }
  const UnitReader* service_manager() const override { return service_manager_.get(); }

  absl::StatusOr<uint32_t> LookUpAccount(AccountKind kind, const std::string& name) const override {
    int error = 0;
    std::vector<char> buffer(1 << 20);  // a group's entry lists all its members
    if (kind_ == HostKind::kLive && kind == AccountKind::kUser) {
      passwd entry{};
      passwd* found = nullptr;
      error = getpwnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
      if (found != nullptr) return entry.pw_uid;
    } else if (kind_ == HostKind::kLive) {
      group entry{};
      group* found = nullptr;
      error = getgrnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
      if (found != nullptr) return entry.gr_gid;
    }
    return error == 0 ? absl::NotFoundError(name) : SystemError(error, "look up " + name);
  }

  absl::StatusOr<SubprocessResult> Ask(const Program& program) const override {
    if (kind_ == HostKind::kLive) return NewProgramRunner(root_, progress_)->Run(program);
    return absl::FailedPreconditionError("only a running machine can be asked with " +
                                         program.arguments[0]);
  }

  absl::StatusOr<GpuInventory> ReadGpus() const override {
    return nvml_ != nullptr ? nvml_->Read() : NoGpusInATree();
  }

 private:
  PackageSite Packages() const {
    return {.root = root_,
            .files = *files_,
            .progress = progress_,
            .has_systemd = service_manager_ != nullptr};
  }

  const std::string root_;
  const HostKind kind_;
  const std::unique_ptr<FileReader> files_;
  Progress& progress_;
  std::unique_ptr<UnitReader> service_manager_;
  std::unique_ptr<PackageReader> packages_;
  std::unique_ptr<Nvml> nvml_;  // null for a tree
};

}  // namespace

absl::StatusOr<std::unique_ptr<Machine>> OpenMachine(const std::string& root, Progress& progress) {
  // An unset variable in a script must not turn it on the running machine.
  if (root.empty())
    return absl::InvalidArgumentError("--root is empty; name a directory, or leave it out");
  std::error_code error;
  const std::string directory = std::filesystem::canonical(root, error);
  if (error) return SystemError(error.value(), "use the root " + root);
  ASSIGN_OR_RETURN(std::unique_ptr<FileReader> files, OpenDiskReader(directory));
  HostKind kind = HostKind::kLive;
  if (directory != "/") {
    ASSIGN_OR_RETURN(const std::vector<std::string> proc, files->ListOrEmpty("/proc"));
    kind = proc.empty() ? HostKind::kImage : HostKind::kCapture;
  }
  return std::make_unique<RealMachine>(directory, kind, std::move(files), progress);
}

std::string HostnameOf(const FileReader& files) {
  for (const string_view path : {"/proc/sys/kernel/hostname", "/etc/hostname"}) {
    const std::string text = files.Read(path).value_or("");
    if (!Words(text).empty()) return Printable(Words(text).front());
  }
  return "localhost";
}

}  // namespace lockstep
