#include "cli/common/console.h"
#include "cli/fleet/commands.h"
#include "cli/fleet/publication.h"
#include "cli/fleet/signer.h"
#include "core/base/status.h"
#include "core/manifest/fleet_document.h"

namespace lockstep {
namespace {

struct PublishOptions : PublicationOptions {
  std::string path;
  std::string if_revision;
  bool now = false;
};

absl::StatusOr<ExitCode> Run(const PublishOptions& options, const std::string& config) {
  Diagnostics diagnostics;
  const Manifests manifests = LoadManifests({options.path}, /*keep_match=*/true, diagnostics);
  RETURN_IF_ERROR(ShowDiagnostics(diagnostics));
  const Revision revision = Seal(manifests);
  ASSIGN_OR_RETURN(const std::optional<Signer> signer, Signer::Load(options.key));

  const auto submit = [&](Client& client, const v1::Preview* shown) -> absl::StatusOr<v1::Preview> {
    v1::PublishRequest request;
    request.set_index(revision.index);
    request.set_prune(options.prune);
    request.set_now(options.now);
    request.set_message(Printable(options.message, "\n"));
    request.set_dry_run(shown == nullptr);
    request.set_ask_agents(options.dry_run);
    request.set_if_revision(Printable(options.if_revision));
    if (shown != nullptr)
      request.set_if_revision(shown->previous_revision().empty() ? "none"
                                                                 : shown->previous_revision());
    if (signer) {
      ASSIGN_OR_RETURN(*request.mutable_signature(),
                       signer->SignFiles(client, manifests, revision, shown));
    }
    return client.Publish(request, revision.blobs);
  };
  return RunPublication(options, config, "Publish", submit);
}

}  // namespace

void DeclarePublish(Command& program, const ConfigPath& config) {
  const auto options = std::make_shared<PublishOptions>();
  Command command =
      program.Subcommand("publish", "Roll out new manifests, after showing what will change");
  command
      .Option("dir", "DIR", options->path,
              "All the fleet's manifests, and the files that they name")
      .Required();
  options->Declare(command);
  command
      .Flag("--now", options->now, "Skip the canaries and waves; refused if it may be disruptive")
      .Option("--if-revision", "ID", options->if_revision,
              "Refuse unless this is still the current revision; none before the first")
      .Examples({"lockstep publish manifests/", "lockstep publish manifests/ --dry-run",
                 "lockstep publish manifests/ --yes --wait --message 'Raise memlock'"})
      .Runs([options, config] { return Run(*options, *config); });
}

}  // namespace lockstep
