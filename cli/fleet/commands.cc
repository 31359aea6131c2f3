#include "cli/fleet/commands.h"

namespace lockstep {

ConfigPath DeclareFleetCommands(Command& program) {
  auto config = std::make_shared<std::string>();
  program.Option("--config", "FILE", *config,
                 "A controller's address and credentials; default: $LOCKSTEP_CONFIG, or "
                 "~/.config/lockstep/config.yaml");
  for (const auto declare :
       {DeclarePublish,    DeclareRollout,     DeclareRollback,   DeclareFreeze,
        DeclareNodes,      DeclareDrift,       DeclareAdopt,      DeclareDiff,
        DeclareHistory,    DeclareRevisions,   DeclareWaive,      DeclareReport,
        DeclareCheckpoint, DeclareVerify,      DeclareLabel,      DeclareToken,
        DeclareNode,       DeclareBmc,         DeclareCredential, DeclareSecret,
        DeclarePublisher,  DeclareControllers, DeclareRecovery}) {
    declare(program, config);
  }
  return config;
}

}  // namespace lockstep
