// The package managers themselves are the oracles.

#include <gtest/gtest.h>

#include "absl/strings/substitute.h"
#include "core/catalog/version.h"
#include "core/host/subprocess.h"
#include "tests/unit/properties/dice.h"

namespace lockstep::sim {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

std::string Part(Dice& dice, bool of_rpm) {
  std::string part = dice.Among({"0", "1", "2", "10", "01"});
  for (int more = dice.Below(4); more > 0; --more) {
    part += of_rpm ? dice.Among({".", ".", "", "+", "~", "_", "^"})
                   : dice.Among({".", ".", "", "+", "~"});
    part += dice.Among({"0", "1", "2", "10", "007", "a", "B", "rc", "99999999999999999999"});
  }
  return part;
}

// Most share their first parts, or the rest would seldom count.
Pairs MakePairs(bool of_rpm) {
  Dice dice;
  Pairs pairs;
  while (pairs.size() < 500) {
    const std::string shared = Part(dice, of_rpm);
    const auto version = [&] {
      std::string text = dice.OneIn(8) ? dice.Among({"0:", "1:", "10:"}) : "";
      text += dice.OneIn(2) ? shared : Part(dice, of_rpm);
      if (of_rpm || !dice.OneIn(4)) text += "-" + Part(dice, of_rpm);
      return of_rpm ? text + dice.Among({".el9", ".el9_4", ".fc41"}) : text;
    };
    std::string first = version();
    pairs.emplace_back(std::move(first), version());
  }
  return pairs;
}

// The command prints -1, 0 or 1 on a line for each pair.
void ExpectAgreement(const Pairs& pairs, std::vector<std::string> command) {
  Progress silent;
  const SubprocessResult oracle =
      lockstep::Run({.arguments = std::move(command), .deadline = absl::Minutes(3)}, silent)
          .value();
  const auto answers = Lines(Trim(oracle.output));
  auto answer = answers.begin();
  for (const auto& [a, b] : pairs) {
    ASSERT_NE(answer, answers.end()) << oracle.output;
    const int order = std::clamp(CompareVersions(a, b), -1, 1);
    EXPECT_EQ(absl::StrCat(order), *answer++) << a << " against " << b;
  }
}

TEST(VersionOrder, AgreesWithDpkg) {
  const Pairs pairs = MakePairs(/*of_rpm=*/false);
  std::string script = R"(is() { /usr/bin/dpkg --compare-versions "$@"; }
    order() { if is $1 lt $2; then echo -1; elif is $1 eq $2; then echo 0; else echo 1; fi; }
  )";
  for (const auto& [a, b] : pairs) absl::StrAppend(&script, "order ", a, " ", b, "\n");
  ExpectAgreement(pairs, {"/bin/sh", "-c", script});
}

TEST(VersionOrder, AgreesWithRpm) {
  Pairs pairs = MakePairs(/*of_rpm=*/true);
  pairs.emplace_back("5.14.0-427.el9", "5.14.0-427.13.1.el9_4");
  std::string script;
  for (const auto& [a, b] : pairs)
    absl::SubstituteAndAppend(&script, "%{lua: print(rpm.vercmp('$0', '$1'))}\n", a, b);
  ExpectAgreement(pairs, {"/usr/bin/rpm", "--eval", script});
}

}  // namespace
}  // namespace lockstep::sim
