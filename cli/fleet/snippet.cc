#include "cli/fleet/snippet.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "core/base/descriptor.h"
#include "core/base/status.h"
#include "core/engine/local_controls.h"
#include "core/pki/publisher.h"

namespace lockstep {
namespace {

constexpr size_t kLargestPin = 1 << 20;
constexpr size_t kDigitsOfSha256 = 64;

constexpr string_view kFromRepository = R"sh(if command -v apt-get >/dev/null; then
  apt-get update || true
  apt-get -o DPkg::Lock::Timeout=600 install --yes lockstep-agent
else
  dnf install --assumeyes lockstep-agent
fi
)sh";

std::string ShellWord(string_view text) {
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", R"('\'')"}}), "'");
}

std::string Indented(string_view lines, string_view margin) {
  std::string text;
  for (const string_view line : Lines(lines)) absl::StrAppend(&text, margin, line, "\n");
  return text;
}

absl::Status CheckPackage(const SnippetOptions& options) {
  const std::string& package = options.package;
  const std::string& digest = options.package_sha256;
  if (!digest.empty() && (package.empty() || digest.size() != kDigitsOfSha256 ||
                          !std::ranges::all_of(digest, absl::ascii_isxdigit))) {
    return absl::InvalidArgumentError("--package-sha256 takes what sha256sum prints of --package");
  }
  if (package.empty()) return absl::OkStatus();
  const bool is_plain = package.starts_with("http://");
  if (Printable(package) != package || !(package.ends_with(".deb") || package.ends_with(".rpm")) ||
      !(is_plain || package.starts_with("https://") || package.starts_with('/'))) {
    return absl::InvalidArgumentError(
        "--package takes the URL of a .deb or an .rpm, or its absolute path on the node");
  }
  if (!is_plain || !digest.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "anyone on the way could replace a package that comes by http; add --package-sha256");
}

}  // namespace

void SnippetOptions::Declare(Command& command) {
  command
      .Choice("--format", {"token", "cloud-init", "kickstart", "shell"}, format,
              "Print the token alone, or a snippet that installs the agent and enrols the node")
      .Option("--package", "URL", package,
              "The agent's .deb or .rpm, or its path on the node; default: the node's repositories")
      .Option("--package-sha256", "HEX", package_sha256, "What that file must hash to")
      .Option("--publisher", "FILE", publishers,
              "A publisher's public key, which the snippet pins; repeatable");
}

absl::StatusOr<Snippet> Snippet::Prepare(const SnippetOptions& options) {
  if (options.format == "token" && (!options.package.empty() || !options.publishers.empty())) {
    return absl::InvalidArgumentError(
        "--package and --publisher go into a snippet; add --format cloud-init, kickstart or shell");
  }
  RETURN_IF_ERROR(CheckPackage(options));
  Snippet snippet(options);
  for (const std::string& path : options.publishers) {
    ASSIGN_OR_RETURN(const std::string pem, ReadNamedFile(path, kLargestPin));
    absl::StatusOr<PublicKey> pin = ParsePublisher(pem);
    RETURN_IF_ERROR(WithContext(pin.status(), path));
    snippet.pins_.push_back(*std::move(pin));
  }
  return snippet;
}

std::string Snippet::Render(const std::string& token) const {
  if (options_.format == "token") return token + "\n";
  // On a node that is not new, a reload of systemd could take the GPUs from running containers.
  const std::string script =
      absl::StrCat(Script(token), "systemctl enable ",
                   options_.format == "shell" ? "--no-reload " : "", "lockstep-agent\n");
  if (options_.format == "kickstart")
    return absl::StrCat("%post --erroronfail\n", script, "%end\n");
  const std::string starting = script + "systemctl restart --no-block lockstep-agent\n";
  if (options_.format == "shell") return "#!/bin/sh\n" + starting;
  // Not runcmd, whose entries share one shell with those of other snippets.
  return absl::StrCat(
      "#cloud-config\nwrite_files:\n"
      "  - path: /var/lib/cloud/scripts/per-instance/lockstep\n"
      "    permissions: \"0700\"\n    content: |\n",
      Indented("#!/bin/sh\n" + starting, "      "));
}

std::string Snippet::Script(const std::string& token) const {
  std::string script = "set -eu\numask 022\nexport DEBIAN_FRONTEND=noninteractive\n";
  absl::StrAppend(&script, "mkdir -p ", pins_.empty() ? "/etc/lockstep" : kPublishersPath, "\n");
  for (const PublicKey& pin : pins_) {
    absl::StrAppend(&script, "cat >", kPublishersPath, "/", ShortId(pin), ".pem <<'PIN'\n", pin.pem,
                    "PIN\n");
  }
  return absl::StrCat(
      script, "(umask 077 && echo ", ShellWord(token), " >/etc/lockstep/join-token)\n",
      "if ! command -v lockstep-agent >/dev/null; then\n", Indented(Installation(), "  "), "fi\n");
}

std::string Snippet::Installation() const {
  const std::string& source = options_.package;
  if (source.empty()) return std::string(kFromRepository);
  const bool is_deb = source.ends_with(".deb");
  const bool is_local = source.starts_with('/');
  std::string script = absl::StrCat(
      "package=",
      is_local ? ShellWord(source) : absl::StrCat("$(mktemp -d)/agent", is_deb ? ".deb" : ".rpm"),
      "\n");
  if (!is_local) {
    // A minimal Debian has no curl.
    absl::StrAppend(
        &script,
        absl::Substitute(is_deb ? R"(/usr/lib/apt/apt-helper download-file $0 "$$package")"
                                : R"(curl -fsSL --retry 5 $0 -o "$$package")",
                         ShellWord(source)),
        "\n");
  }
  if (!options_.package_sha256.empty())
    absl::StrAppend(&script, "echo \"", options_.package_sha256, "  $package\" | sha256sum -c\n");
  return script + (is_deb ? "apt-get -o DPkg::Lock::Timeout=600 install --yes \"$package\"\n"
                          : "rpm --upgrade \"$package\"\n");
}

}  // namespace lockstep
