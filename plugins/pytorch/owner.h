#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/host/machine.h"

namespace lockstep::pytorch {

// Whether its mode lets users other than root change it. If it `is_above` what matters and is
// sticky, they can add things there but replace nothing.
bool LetsOthersIn(const FileInfo& info, bool is_above);

// The user whose environment it is. Whoever can write there can have its Python run anything, so
// every program runs as them.
class Owner {
 public:
  // `scratch` is made theirs. It serves as the home of a user who has none.
  static absl::StatusOr<Owner> Become(uint32_t user, const std::string& scratch, const Host& host,
                                      HostWriter& writer);

  // With their home, and with this process's proxies and certificate authorities.
  Program Command(std::vector<std::string> arguments,
                  const std::vector<std::string>& environment = {}) const;
  // Fails if the owner is root, and another user could change or replace the program.
  absl::Status Vet(const std::string& program) const;
  // As ProgramRunner's, once the program is vetted.
  absl::StatusOr<SubprocessResult> Run(const Program& program) const;
  absl::Status Require(const Program& program) const;
  absl::Status MakeDirectory(const std::string& path) const;

  const FileReader& files() const { return host_->files(); }
  HostWriter& writer() const { return *writer_; }
  const std::string& home() const { return home_; }

 private:
  Owner(const Host& host, HostWriter& writer) : host_(&host), writer_(&writer) {}

  const Host* host_;
  HostWriter* writer_;
  Subprocess::Identity identity_;
  std::string home_;
};

}  // namespace lockstep::pytorch
