#pragma once

#include <cstdlib>
#include <initializer_list>
#include <random>
#include <string>

#include "absl/strings/numbers.h"

namespace lockstep::sim {

// The same throws on every run, unless LOCKSTEP_SEED names another seed.
class Dice {
 public:
  int Below(size_t limit) { return static_cast<int>(engine_() % limit); }
  bool OneIn(int cases) { return Below(cases) == 0; }
  std::string Among(std::initializer_list<const char*> words) {
    return std::data(words)[Below(words.size())];
  }
  std::mt19937& engine() { return engine_; }

 private:
  static uint32_t Seed() {
    const char* text = secure_getenv("LOCKSTEP_SEED");
    uint32_t seed = 0;
    return text != nullptr && absl::SimpleAtoi(text, &seed) ? seed : 1;
  }

  std::mt19937 engine_{Seed()};
};

}  // namespace lockstep::sim
