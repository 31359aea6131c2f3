#pragma once

#include <string>
#include <vector>

namespace lockstep {

// A command line as it was declared: the one source of help, manuals and completion.
struct Outline {
  struct Argument {
    std::vector<std::string> names;  // with their dashes; none if it is positional
    std::string value;               // such as DIR or table|json; empty for a flag
    std::string help;
    bool required = false;
    bool repeats = false;
  };

  std::string path;  // "lockstep token create"
  std::string summary;
  std::vector<Argument> arguments;
  std::vector<std::string> examples;
  std::vector<Outline> subcommands;

  std::string name() const { return path.substr(path.rfind(' ') + 1); }
  // Itself, and then all below it.
  std::vector<const Outline*> Flattened() const {
    std::vector<const Outline*> all = {this};
    for (const Outline& subcommand : subcommands) {
      const std::vector<const Outline*> below = subcommand.Flattened();
      all.insert(all.end(), below.begin(), below.end());
    }
    return all;
  }
};

std::string ManPage(const Outline& program);
std::string MarkdownManual(const Outline& program);

std::string BashCompletion(const Outline& program);
std::string ZshCompletion(const Outline& program);
std::string FishCompletion(const Outline& program);

}  // namespace lockstep
