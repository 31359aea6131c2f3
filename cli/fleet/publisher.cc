#include "core/pki/publisher.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/common/console.h"
#include "cli/fleet/commands.h"
#include "core/base/descriptor.h"
#include "core/base/status.h"
#include "core/engine/local_controls.h"

namespace lockstep {
namespace {

// A key that is there already may be the only one that a fleet trusts.
absl::Status WriteNew(const std::string& path, string_view content, mode_t mode) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return LastError("create", path);
  absl::Status status = file.WriteAll(path, content);
  if (status.ok() && fsync(file.get()) != 0) status = LastError("write", path);
  if (!status.ok()) unlink(path.c_str());
  return status;
}

absl::StatusOr<ExitCode> Create(const std::string& name) {
  const std::string key_path = name + ".key";
  const std::string pin_path = name + ".pem";
  ASSIGN_OR_RETURN(const std::string key, GeneratePublisherKey());
  ASSIGN_OR_RETURN(const PublicKey pin, PublicKeyOf(key));
  RETURN_IF_ERROR(WriteNew(key_path, key, 0600));
  if (absl::Status written = WriteNew(pin_path, pin.pem, 0644); !written.ok()) {
    unlink(key_path.c_str());
    return written;
  }
  PrintNote(absl::StrCat("wrote the key ", ShortId(pin), " to ", key_path,
                         ", for publish --sign; keep it off the controller"));
  PrintNote(absl::StrCat("wrote ", pin_path, "; nodes pin it in ", kPublishersPath));
  return kExitInOrder;
}

}  // namespace

void DeclarePublisher(Command& program, const ConfigPath& /*config*/) {
  const auto name = std::make_shared<std::string>();
  Command publisher = program.Subcommand("publisher", "Make the keys that sign revisions");
  publisher.Examples({"lockstep publisher create release"});
  publisher.Subcommand("create", "Write a new Ed25519 key to NAME.key, and its pin to NAME.pem")
      .Option("name", "NAME", *name, "Of the two files, which must not exist")
      .Required()
      .Examples({"lockstep publisher create release"})
      .Runs([name] { return Create(*name); });
}

}  // namespace lockstep
