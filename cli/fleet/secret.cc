#include <unistd.h>

#include <nlohmann/json.hpp>

#include "cli/common/console.h"
#include "cli/fleet/client.h"
#include "cli/fleet/commands.h"
#include "cli/fleet/node_text.h"
#include "cli/fleet/signer.h"
#include "core/base/descriptor.h"
#include "core/base/status.h"
#include "core/manifest/host_list.h"
#include "core/manifest/secrets.h"

namespace lockstep {
namespace {

struct SecretOptions {
  std::string name;
  std::string file;
  std::string key;
  bool json = false;
};

std::string NodesOf(const v1::SecretList::Entry& secret) {
  return secret.nodes().empty() ? "no node"
                                : FoldHostList({secret.nodes().begin(), secret.nodes().end()});
}

// Never from the command line, which other users can see.
absl::StatusOr<std::string> ReadValue(const std::string& file) {
  if (!file.empty() && file != "-") return ReadNamedFile(file, kLargestSecret);
  if (isatty(STDIN_FILENO) == 1)
    return absl::InvalidArgumentError("name a file that holds the secret, or pipe it in");
  return Descriptor(dup(STDIN_FILENO)).ReadAll("the secret", kLargestSecret);
}

absl::StatusOr<ExitCode> Set(const SecretOptions& options, const std::string& config) {
  v1::SetSecretRequest request;
  request.set_name(Printable(options.name));
  ASSIGN_OR_RETURN(*request.mutable_value(), ReadValue(options.file));
  ASSIGN_OR_RETURN(const std::optional<Signer> signer, Signer::Load(options.key));
  ASSIGN_OR_RETURN(const auto client, Client::Connect(config));
  if (signer) {
    ASSIGN_OR_RETURN(*request.mutable_signature(),
                     signer->SignSecret(*client, request.name(), request.value()));
  }
  ASSIGN_OR_RETURN(const v1::SecretList list, client->SetSecret(request));
  for (const v1::SecretList::Entry& secret : list.secrets()) {
    PrintNote(secret.changed()
                  ? absl::StrCat("set ", secret.name(), ", which goes to ", NodesOf(secret))
                  : secret.name() + " has that value already");
    if (signer || !secret.changed() || secret.pinning().empty()) continue;
    PrintNote(absl::StrCat("warning: publishers are pinned on ",
                           FoldHostList({secret.pinning().begin(), secret.pinning().end()}),
                           ", which will reject it; set it again with --sign KEY"));
  }
  return kExitInOrder;
}

absl::StatusOr<ExitCode> List(const SecretOptions& options, const std::string& config) {
  ASSIGN_OR_RETURN(const auto client, Client::Connect(config));
  ASSIGN_OR_RETURN(const v1::SecretList list, client->ListSecrets());
  Table table({"NAME", "SET", "BY", "GOES TO"});
  Json secrets = Json::array();
  for (const v1::SecretList::Entry& secret : list.secrets()) {
    const std::string time = FormatUtc(FromProto(secret.time()));
    table.Add({secret.name(), time, secret.author(), NodesOf(secret)});
    secrets.push_back({{"name", secret.name()},
                       {"set", time},
                       {"author", secret.author()},
                       {"nodes", std::vector(secret.nodes().begin(), secret.nodes().end())}});
  }
  PrintResult(options.json ? Dump({{"secrets", secrets}}) : table.Render(OutputPalette()));
  return kExitInOrder;
}

absl::StatusOr<ExitCode> Remove(const SecretOptions& options, const std::string& config) {
  v1::RemoveSecretRequest request;
  request.set_name(Printable(options.name));
  ASSIGN_OR_RETURN(const auto client, Client::Connect(config));
  RETURN_IF_ERROR(client->RemoveSecret(request));
  PrintNote(absl::StrCat("removed ", options.name, "; files that hold it stay on the nodes"));
  return kExitInOrder;
}

}  // namespace

void DeclareSecret(Command& program, const ConfigPath& config) {
  const auto options = std::make_shared<SecretOptions>();
  Command secret = program.Subcommand("secret", "Manage the secrets that manifests refer to");
  secret.Examples({"lockstep secret set munge-key munge.key", "lockstep secret list"});
  secret.Subcommand("set", "Store a secret, and send it to the nodes that need it")
      .Option("name", "NAME", options->name, "What manifests call it")
      .Required()
      .Option("file", "FILE", options->file, "Its value, byte for byte; default: standard input")
      .Option("--sign", "FILE", options->key,
              "A publisher's key, for nodes that pin their publishers")
      .Examples({"lockstep secret set munge-key munge.key",
                 "pass show mirror | lockstep secret set mirror-login"})
      .Runs([options, config] { return Set(*options, *config); });
  secret.Subcommand("list", "List the secrets and their nodes, but no value")
      .JsonFlag(options->json)
      .Examples({"lockstep secret list"})
      .Runs([options, config] { return List(*options, *config); });
  secret.Subcommand("remove", "Erase a secret that no manifest names any more")
      .Option("name", "NAME", options->name, "From `lockstep secret list`")
      .Required()
      .Examples({"lockstep secret remove munge-key"})
      .Runs([options, config] { return Remove(*options, *config); });
}

}  // namespace lockstep
