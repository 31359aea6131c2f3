#pragma once

#include <array>
#include <cstdint>

#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace lockstep {

// Of one version to another.
enum Relation : uint8_t { kOlder = 1, kSame = 2, kNewer = 4 };

// What may lead a version in a range, such as ">=".
struct Comparison {
  string_view symbol;  // empty for equality, however it was written
  unsigned accepted;   // Relation bits

  // Consumes the one that starts `text`. With none there, it is equality.
  static Comparison Take(string_view& text) {
    static constexpr std::array<Comparison, 5> kUnequal = {{{">=", kNewer | kSame},
                                                            {"<=", kOlder | kSame},
                                                            {"!=", kOlder | kNewer},
                                                            {">", kNewer},
                                                            {"<", kOlder}}};
    for (const Comparison& comparison : kUnequal) {
      if (absl::ConsumePrefix(&text, comparison.symbol)) return comparison;
    }
    if (!absl::ConsumePrefix(&text, "==")) absl::ConsumePrefix(&text, "=");
    return {"", kSame};
  }
};

}  // namespace lockstep
