#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/base/text.h"

// A fuzz target is a list of parsers. An input's first line names one, which gets the rest.
namespace lockstep::fuzz {

struct Parser {
  std::string name;
  std::function<void(const std::string& text)> parse;  // aborts on a finding
  // Where fuzzing starts, and what it has found. The unit tests replay these.
  std::vector<std::string> seeds;
};

// Each target defines this.
std::vector<Parser> MakeParsers();

// Aborts unless the promise `holds`.
void Require(bool holds, string_view promise);

}  // namespace lockstep::fuzz
