#include "cli/fleet/commands.h"
#include "cli/fleet/publication.h"
#include "cli/fleet/signer.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

struct RollbackOptions : PublicationOptions {
  std::string revision;
};

absl::StatusOr<ExitCode> Run(const RollbackOptions& options, const std::string& config) {
  ASSIGN_OR_RETURN(const std::optional<Signer> signer, Signer::Load(options.key));
  if (signer && options.revision.empty()) {
    return absl::InvalidArgumentError(
        "name the revision that you sign, or the controller would choose it; `lockstep revisions` "
        "lists them");
  }
  const auto submit = [&](Client& client, const v1::Preview* shown) -> absl::StatusOr<v1::Preview> {
    v1::RollBackRequest request;
    request.set_revision(shown != nullptr ? shown->revision() : Printable(options.revision));
    request.set_prune(options.prune);
    request.set_message(Printable(options.message, "\n"));
    request.set_dry_run(shown == nullptr);
    request.set_ask_agents(options.dry_run);
    if (signer && shown != nullptr) {
      if (!shown->revision().starts_with(options.revision))
        return absl::PermissionDeniedError("the controller offers another revision than that one");
      ASSIGN_OR_RETURN(*request.mutable_signature(), signer->SignAgain(client, *shown));
    }
    return client.RollBack(request);
  };
  return RunPublication(options, config, "Roll back to", submit);
}

}  // namespace

void DeclareRollback(Command& program, const ConfigPath& config) {
  const auto options = std::make_shared<RollbackOptions>();
  Command command = program.Subcommand("rollback", "Roll an earlier revision out again");
  command.Option("revision", "REVISION", options->revision,
                 "Eight or more digits; default: the last one before this that completed");
  options->Declare(command);
  command.Examples({"lockstep rollback", "lockstep rollback 3f2a0c91 --dry-run"})
      .Runs([options, config] { return Run(*options, *config); });
}

}  // namespace lockstep
