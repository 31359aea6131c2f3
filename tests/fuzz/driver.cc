// With libFuzzer, a target that writes its seeds into $LOCKSTEP_FUZZ_SEEDS as it starts. Without, a
// test that replays them.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "core/base/digest.h"
#include "tests/fuzz/target.h"

namespace fuzz = lockstep::fuzz;

void fuzz::Require(bool holds, string_view promise) {
  if (holds) return;
  std::cerr << "broken: " << promise << "\n";
  std::abort();
}

#ifdef LOCKSTEP_LIBFUZZER

namespace {

const std::vector<fuzz::Parser>& Parsers() {
  static const std::vector<fuzz::Parser> kParsers = fuzz::MakeParsers();
  return kParsers;
}

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* folder = std::getenv("LOCKSTEP_FUZZ_SEEDS");
  if (folder == nullptr) return 0;
  for (const fuzz::Parser& parser : Parsers()) {
    for (const std::string& seed : parser.seeds) {
      const std::string input = absl::StrCat(parser.name, "\n", seed);
      std::ofstream(absl::StrCat(folder, "/", lockstep::Sha256(input))) << input;
    }
  }
  return 0;
}

// The first line stays as it is.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room,
                                          unsigned /*seed*/) {
  const size_t head = std::find(data, data + size, '\n') - data + 1;
  if (head > size || head >= room) return LLVMFuzzerMutate(data, size, room);
  return head + LLVMFuzzerMutate(data + head, size - head, room - head);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string input(data, data + size);
  const size_t end = input.find('\n');
  const auto parser = std::ranges::find(Parsers(), input.substr(0, end), &fuzz::Parser::name);
  if (end == std::string::npos || parser == Parsers().end()) return -1;
  parser->parse(input.substr(end + 1));
  return 0;
}

#else

int main() {
  const std::vector<fuzz::Parser> parsers = fuzz::MakeParsers();
  fuzz::Require(!parsers.empty(), "there are parsers");
  for (const fuzz::Parser& parser : parsers) {
    std::cout << parser.name << "\n" << std::flush;
    for (const std::string& seed : parser.seeds) parser.parse(seed);
  }
}

#endif
