#include <google/protobuf/descriptor.pb.h>

#include <iostream>

#include "core/base/descriptor.h"
#include "core/base/status.h"
#include "core/program/command.h"
#include "deploy/reference/keys.h"

namespace lockstep {
namespace {

struct Options {
  std::string form;
  std::string descriptors;
};

absl::StatusOr<ExitCode> Print(const Options& options) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadNamedFile(options.descriptors, 64 << 20));
  google::protobuf::FileDescriptorSet files;
  google::protobuf::DescriptorPool commented;
  const auto add = [&](const auto& file) { return commented.BuildFile(file) != nullptr; };
  if (!files.ParseFromString(bytes) || !std::ranges::all_of(files.file(), add))
    return absl::InvalidArgumentError(options.descriptors + " is no descriptor set from protoc");
  auto* render = options.form == "man" ? ManReference : MarkdownReference;
  if (options.form == "json-schema") render = JsonSchema;
  std::cout << render(KeysOfLayer(commented), KeysOfFleet(commented));
  return kExitInOrder;
}

void Declare(Command& program) {
  const auto options = std::make_shared<Options>();
  program.Choice("form", {"json-schema", "man", "markdown"}, options->form, "What to print")
      .Required()
      .Option("descriptors", "FILE", options->descriptors,
              "From protoc --include_imports --include_source_info")
      .Required()
      .Runs([options] { return Print(*options); });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "lockstep-reference", "Describes the manifest's keys.",
                              lockstep::Declare);
}
