#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/local/local_bmc.h"
#include "core/engine/preview.h"
#include "core/engine/survey.h"
#include "core/program/command.h"

namespace lockstep {

// Which manifests a local command holds against which machine.
struct TargetOptions {
  std::vector<std::string> paths;
  std::string root = "/";
  std::vector<std::string> labels;
  std::string node;
  std::string secrets;
  bool json = false;
  BmcOptions bmc;

  // All but `paths` and the BMC's, which not every command takes.
  void DeclareOptions(Command& command);
  void Declare(Command& command);
};

struct Target {
  // Loads, merges and validates, and prints what is wrong with the manifests.
  static absl::StatusOr<Target> Open(const TargetOptions& options, Progress& progress);

  std::unique_ptr<Machine> machine;
  std::string node;
  Desired desired;
};

// A target that has been assessed.
class LocalSurvey {
 public:
  static absl::StatusOr<std::unique_ptr<LocalSurvey>> Take(const TargetOptions& options,
                                                           Progress& progress);
  LocalSurvey(Target target, std::optional<LocalBmc> bmc);

  Machine& machine() { return *machine_; }
  Survey& survey() { return survey_; }
  const std::string& node() const { return node_; }

  // Null unless one was named, and has a say in some setting.
  LocalBmc* bmc() { return bmc_ ? &*bmc_ : nullptr; }

  // The host's, joined with the BMC's.
  std::vector<v1::Result> Results();
  std::vector<PlannedChange> Plan();
  v1::State State(const std::vector<v1::Result>& results) const;
  // "gpu-01 is drifted: 2 drifted, 14 ok".
  std::string Summary(const std::vector<v1::Result>& results) const;

 private:
  const std::unique_ptr<Machine> machine_;
  const std::string node_;
  const bool managed_;
  Survey survey_;
  std::optional<LocalBmc> bmc_;
};

}  // namespace lockstep
