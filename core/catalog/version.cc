#include "core/catalog/version.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/catalog/relation.h"

namespace lockstep {
namespace {

bool IsDigit(char c) { return absl::ascii_isdigit(c); }

string_view TakeWhile(string_view& text, auto predicate) {
  const string_view run =
      text.substr(0, std::find_if_not(text.begin(), text.end(), predicate) - text.begin());
  text.remove_prefix(run.size());
  return run;
}

// Consumes a run of digits from each, of any length. No digits count as zero.
int CompareNumbers(string_view& a, string_view& b) {
  const auto take = [](string_view& text) {
    TakeWhile(text, [](char c) { return c == '0'; });
    return TakeWhile(text, IsDigit);
  };
  const string_view x = take(a);
  const string_view y = take(b);
  if (x.size() != y.size()) return x.size() < y.size() ? -1 : 1;
  return x.compare(y);
}

// A tilde sorts before the end, the end before letters, and letters before all else.
int Weight(string_view text) {
  if (text.empty() || IsDigit(text[0])) return 0;
  if (text[0] == '~') return -1;
  return static_cast<unsigned char>(text[0]) + (absl::ascii_isalpha(text[0]) ? 0 : 256);
}

int ComparePart(string_view a, string_view b) {
  while (!a.empty() || !b.empty()) {
    for (; Weight(a) != 0 || Weight(b) != 0; a.remove_prefix(1), b.remove_prefix(1)) {
      if (Weight(a) != Weight(b)) return Weight(a) - Weight(b);
    }
    if (const int order = CompareNumbers(a, b); order != 0) return order;
  }
  return 0;
}

// What comes next in an rpm's version, from the oldest to the newest.
enum class Segment : uint8_t { kTilde, kEnd, kCaret, kLetters, kNumber };

// Consumes the separators before it, which all count the same.
Segment NextSegment(string_view& text) {
  TakeWhile(text, [](char c) { return !absl::ascii_isalnum(c) && c != '~' && c != '^'; });
  if (text.empty()) return Segment::kEnd;
  if (absl::ConsumePrefix(&text, "~")) return Segment::kTilde;
  if (absl::ConsumePrefix(&text, "^")) return Segment::kCaret;
  return IsDigit(text[0]) ? Segment::kNumber : Segment::kLetters;
}

int CompareRpmPart(string_view a, string_view b) {
  for (int order = 0;;) {
    const Segment kind = NextSegment(a);
    if (const Segment other = NextSegment(b); kind != other) return kind < other ? -1 : 1;
    if (kind == Segment::kNumber) order = CompareNumbers(a, b);
    if (kind == Segment::kLetters)
      order = TakeWhile(a, absl::ascii_isalpha).compare(TakeWhile(b, absl::ascii_isalpha));
    if (order != 0 || kind == Segment::kEnd) return order;
  }
}

bool IsOfRpm(string_view version) {
  const auto has_tag =
      [release = version.substr(std::min(version.find('-'), version.size()))](string_view tag) {
        const size_t at = release.rfind(tag);
        return at != string_view::npos && at + tag.size() < release.size() &&
               IsDigit(release[at + tag.size()]);
      };
  return version.find_first_of("_^") != string_view::npos ||
         std::ranges::any_of(std::array{".el", "+el", ".fc", ".amzn"}, has_tag);
}

std::array<string_view, 3> EpochUpstreamRevision(string_view version) {
  const string_view rest = WithoutEpoch(version);
  const string_view epoch = absl::StripSuffix(version.substr(0, version.size() - rest.size()), ":");
  const size_t dash = rest.rfind('-');
  if (dash == string_view::npos) return {epoch, rest, ""};
  return {epoch, rest.substr(0, dash), rest.substr(dash + 1)};
}

// Whether `version` is `prefix`, or continues it by whole components.
bool Continues(string_view version, string_view prefix) {
  if (ComparePart(EpochUpstreamRevision(version)[0], EpochUpstreamRevision(prefix)[0]) != 0) {
    return false;
  }
  version = WithoutEpoch(version);
  prefix = WithoutEpoch(prefix);
  while (!prefix.empty()) {
    if (version.empty()) return false;
    if (IsDigit(prefix[0]) && IsDigit(version[0])) {
      if (CompareNumbers(prefix, version) != 0) return false;
    } else if (!absl::ConsumePrefix(&version, prefix.substr(0, 1))) {
      return false;
    } else {
      prefix.remove_prefix(1);
    }
  }
  // What follows a tilde comes before the version itself: 2.0~rc1 is not 2.0.
  return version.empty() || absl::StrContains(".-+_", version[0]);
}

}  // namespace

string_view WithoutEpoch(string_view version) { return version.substr(version.find(':') + 1); }

string_view UpstreamVersion(string_view version) {
  version = WithoutEpoch(version);
  return version.substr(0, version.find_first_of("-+~"));
}

int CompareVersions(string_view a, string_view b) {
  const auto x = EpochUpstreamRevision(a);
  const auto y = EpochUpstreamRevision(b);
  const auto compare = IsOfRpm(a) || IsOfRpm(b) ? CompareRpmPart : ComparePart;
  if (const int order = ComparePart(x[0], y[0]); order != 0) return order;
  for (size_t i = 1; i < x.size(); ++i) {
    if (const int order = compare(x.at(i), y.at(i)); order != 0) return order;
  }
  return 0;
}

absl::StatusOr<VersionSpec> VersionSpec::Parse(string_view text) {
  const auto refusal = [&] {
    return absl::InvalidArgumentError(absl::StrCat(
        Quote(text), R"( is not a version; write one such as 550.90 or ">=550.90, <551")"));
  };
  VersionSpec spec;
  for (string_view rest = Trim(text); !rest.empty();) {
    const auto [symbol, accepted] = Comparison::Take(rest);
    rest = Trim(rest);
    if (!rest.empty() && absl::StrContains("RrVv", rest[0])) rest.remove_prefix(1);
    string_view version = TakeWhile(rest, [](char c) { return c != ',' && c != ' '; });
    version = absl::StripSuffix(absl::StripSuffix(version, ".x"), ".*");
    if (!IsMadeOf(version, ".-+~_:^") || !IsDigit(version[0]) ||
        absl::StrContains(".-:", version.back()) || absl::StrContains(version, "..")) {
      return refusal();
    }
    spec.bounds_.push_back({symbol, accepted, std::string(version)});
    TakeWhile(rest, [](char c) { return c == ',' || c == ' '; });
  }
  // Two plain versions, or a decimal comma (12,4), could match nothing at all.
  const auto plain = std::ranges::count(spec.bounds_, unsigned{kSame}, &Bound::accepted);
  if (spec.bounds_.empty() || plain > 1) return refusal();
  return spec;
}

bool VersionSpec::Matches(string_view version) const {
  return std::ranges::all_of(bounds_, [&](const Bound& bound) {
    const string_view actual =
        absl::StrContains(bound.version, ':') ? version : WithoutEpoch(version);
    if (Continues(actual, bound.version)) return (bound.accepted & kSame) != 0;
    return (bound.accepted & (CompareVersions(actual, bound.version) < 0 ? kOlder : kNewer)) != 0;
  });
}

string_view VersionSpec::single() const {
  if (bounds_.size() != 1 || bounds_[0].accepted != kSame) return {};
  return bounds_[0].version;
}

std::string VersionSpec::ToString() const {
  return absl::StrJoin(bounds_, ", ", [](std::string* out, const Bound& bound) {
    absl::StrAppend(out, bound.symbol, bound.version);
  });
}

}  // namespace lockstep
