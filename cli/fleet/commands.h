#pragma once

#include <memory>
#include <string>

#include "core/program/command.h"

namespace lockstep {

// Where the value of --config will be once the command line is parsed. Empty if it is not given.
using ConfigPath = std::shared_ptr<std::string>;

// Declares every command that talks to a controller, and the program-wide --config.
ConfigPath DeclareFleetCommands(Command& program);

// One for each file of this folder.
void DeclarePublish(Command& program, const ConfigPath& config);
void DeclareRollout(Command& program, const ConfigPath& config);
void DeclareRollback(Command& program, const ConfigPath& config);
void DeclareFreeze(Command& program, const ConfigPath& config);
void DeclareNodes(Command& program, const ConfigPath& config);
void DeclareDrift(Command& program, const ConfigPath& config);
void DeclareAdopt(Command& program, const ConfigPath& config);
void DeclareDiff(Command& program, const ConfigPath& config);
void DeclareHistory(Command& program, const ConfigPath& config);
void DeclareRevisions(Command& program, const ConfigPath& config);
void DeclareWaive(Command& program, const ConfigPath& config);
void DeclareReport(Command& program, const ConfigPath& config);
void DeclareCheckpoint(Command& program, const ConfigPath& config);
void DeclareVerify(Command& program, const ConfigPath& config);
void DeclareLabel(Command& program, const ConfigPath& config);
void DeclareToken(Command& program, const ConfigPath& config);
void DeclareNode(Command& program, const ConfigPath& config);
void DeclareBmc(Command& program, const ConfigPath& config);
void DeclareCredential(Command& program, const ConfigPath& config);
void DeclareSecret(Command& program, const ConfigPath& config);
void DeclarePublisher(Command& program, const ConfigPath& config);
void DeclareControllers(Command& program, const ConfigPath& config);
void DeclareRecovery(Command& program, const ConfigPath& config);

}  // namespace lockstep
