#include "plugins/pytorch/owner.h"

#include <sys/stat.h>

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/base/status.h"

namespace lockstep::pytorch {
namespace {

// The fields of the user's line, or none.
std::vector<std::string> EntryOf(uint32_t user, string_view passwd) {
  for (const string_view line : Lines(passwd)) {
    std::vector<std::string> fields = absl::StrSplit(line, ':');
    if (fields.size() == 7 && fields[2] == absl::StrCat(user)) return fields;
  }
  return {};
}

}  // namespace

bool LetsOthersIn(const FileInfo& info, bool is_above) {
  const uint32_t others = info.group == 0 ? S_IWOTH : S_IWOTH | S_IWGRP;
  return info.type != FileType::kLink && (info.mode & others) != 0 &&
         (!is_above || (info.mode & S_ISVTX) == 0);
}

absl::StatusOr<Owner> Owner::Become(uint32_t user, const std::string& scratch, const Host& host,
                                    HostWriter& writer) {
  ASSIGN_OR_RETURN(const std::string passwd, host.files().ReadOrEmpty("/etc/passwd"));
  std::vector<std::string> entry = EntryOf(user, passwd);
  if (entry.empty()) {  // it may be in a directory service
    const auto answer = host.Ask({{"/usr/bin/getent", "passwd", absl::StrCat(user)}});
    if (answer.ok()) entry = EntryOf(user, answer->output);
  }
  Owner owner(host, writer);
  constexpr uint32_t kNoGroup = 65534;
  owner.identity_.user = user;
  if (entry.empty() || !absl::SimpleAtoi(entry[3], &owner.identity_.group))
    owner.identity_.group = user == 0 ? 0 : kNoGroup;
  owner.home_ = scratch;
  if (!entry.empty()) {
    const absl::StatusOr<FileInfo> home =
        host.files().Stat(host.files().Resolve(entry[5]).value_or(entry[5]));
    if (home.ok() && home->owner == user) owner.home_ = entry[5];
  }
  RETURN_IF_ERROR(owner.MakeDirectory(scratch));
  return owner;
}

Program Owner::Command(std::vector<std::string> arguments,
                       const std::vector<std::string>& environment) const {
  // Long enough for several gigabytes over a slow link.
  Program program{std::move(arguments), environment, identity_, absl::Hours(2)};
  program.environment.push_back("HOME=" + home_);
  for (const char* name :
       {"http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}) {
    if (const char* value = secure_getenv(name))
      program.environment.push_back(absl::StrCat(name, "=", value));
  }
  // These name files, which a tree may lack.
  for (const char* name : {"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
                           "PIP_CERT", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"}) {
    if (const char* path = secure_getenv(name); path != nullptr && files().Exists(path))
      program.environment.push_back(absl::StrCat(name, "=", path));
  }
  return program;
}

absl::Status Owner::Vet(const std::string& program) const {
  if (identity_.user != 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string real, files().ResolveTrusted(program));
  bool is_above = false;
  for (string_view path = real; path != "/"; path = Parent(path)) {
    const absl::StatusOr<FileInfo> info = files().Stat(path);
    if (absl::IsNotFound(info.status())) continue;
    RETURN_IF_ERROR(info.status());
    if (info->owner != 0 || LetsOthersIn(*info, is_above)) {
      return absl::PermissionDeniedError(
          absl::StrCat("root would run ", program, ", which others can change through ", path,
                       "; give that to root alone, or the environment to a user"));
    }
    is_above = true;
  }
  return absl::OkStatus();
}

absl::StatusOr<SubprocessResult> Owner::Run(const Program& program) const {
  RETURN_IF_ERROR(Vet(program.arguments.front()));
  return writer_->programs->Run(program);
}

absl::Status Owner::Require(const Program& program) const {
  RETURN_IF_ERROR(Vet(program.arguments.front()));
  return writer_->programs->Require(program);
}

absl::Status Owner::MakeDirectory(const std::string& path) const {
  return writer_->files->MakeDirectory(path, {.owner = identity_.user, .group = identity_.group});
}

}  // namespace lockstep::pytorch
